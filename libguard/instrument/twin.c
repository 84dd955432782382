#include "libguard/instrument/twin.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The demanglers of GNU and of NVIDIA's profilers ignore a zero before a name's length, and print a variable's mangled
 * name as the bare name. */
char *cg_twin_name(const char *kernel)
{
    int stem = cg_starts_with(kernel, "_Z") ? 2 + (int)strspn(kernel + 2, "NL") : 0, length = -1;
    char *name;
    if (!stem)
        length = asprintf(&name, "_Z%zu%s", strlen(kernel), kernel);
    else if (isdigit((unsigned char)kernel[stem]))
        length = asprintf(&name, "%.*s0%s", stem, kernel, kernel + stem);
    return length < 0 ? NULL : name;
}

static int64_t divide_down(int64_t bytes, int64_t scale)
{
    return bytes / scale - (bytes % scale < 0);
}

struct cg_passed_limit cg_limit_of(const struct cg_indexed_span *span, uint64_t root, struct cg_bounds bounds)
{
    static const int64_t least[] = {[CG_INDEX_SIGNED] = INT32_MIN, [CG_INDEX_UNSIGNED] = 0};
    static const int64_t most[] = {[CG_INDEX_SIGNED] = INT32_MAX, [CG_INDEX_UNSIGNED] = UINT32_MAX};
    if (span->index_type >= CG_INDEX_LOWEST_BASE) {
        uint64_t base =
            span->index_type == CG_INDEX_LOWEST_BASE ? bounds.start - span->first : bounds.end - 1 - span->last;
        return (struct cg_passed_limit){(uint32_t)base, (uint32_t)(base >> 32)};
    }
    if (bounds.end == bounds.start || (root + span->phase) % span->alignment)
        return (struct cg_passed_limit){0};
    int64_t low = -divide_down((int64_t)(root - bounds.start) + span->first, span->scale);
    int64_t high = divide_down((int64_t)(bounds.end - root) - 1 - span->last, span->scale);
    low = low < least[span->index_type] ? least[span->index_type] : low;
    high = high > most[span->index_type] ? most[span->index_type] : high;
    if (high < low)
        return (struct cg_passed_limit){0};
    return (struct cg_passed_limit){(uint32_t)low, (uint32_t)cg_min((uint64_t)(high - low) + 1, UINT32_MAX)};
}
