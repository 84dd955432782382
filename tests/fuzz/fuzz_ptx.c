/* Fuzzes the rewriter: any text must be rewritten or refused with a message, and each site's indices must be valid. */
#include "libguard/ptx/rewrite.h"

#include <stdlib.h>

static void rewrite(const char *text, size_t size, const struct cg_ptx_settings *settings)
{
    struct cg_unit unit;
    struct cg_ptx_error error = {0};
    if (!cg_ptx_rewrite(text, size, settings, &unit, &error) && !error.message[0])
        abort();
    for (size_t i = 0; i < unit.site_count; i++)
        if (unit.sites[i].function >= unit.function_count ||
            (unit.sites[i].line && unit.sites[i].file >= unit.file_count))
            abort();
    cg_unit_free(&unit);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rewrite((const char *)data, size,
            &(struct cg_ptx_settings){.provenance = true, .twins = true, .arch = 90, .newest_isa = 90});
    rewrite((const char *)data, size, &(struct cg_ptx_settings){.plain = true, .relocatable = true, .arch = 75});
    return 0;
}
