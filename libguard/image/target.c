#include "libguard/image/target.h"

#include <stdio.h>
#include <string.h>

#define ARCH_DIGITS 4

struct cg_target_name cg_target_name(struct cg_target target)
{
    struct cg_target_name name;
    snprintf(name.text, sizeof name.text, "sm_%u%c", target.arch, target.variant);
    return name;
}

bool cg_machine_code_runs_on(struct cg_target code, unsigned gpu)
{
    return code.variant == 'a' ? code.arch == gpu : code.arch / 10 == gpu / 10 && code.arch <= gpu;
}

bool cg_ptx_runs_on(struct cg_target ptx, unsigned gpu)
{
    return ptx.variant ? cg_machine_code_runs_on(ptx, gpu) : ptx.arch <= gpu;
}

static struct cg_bytes after(struct cg_bytes text, const char *mark)
{
    const uint8_t *found = text.data ? memmem(text.data, text.size, mark, strlen(mark)) : NULL;
    return cg_bytes_from(text, found ? (size_t)(found - text.data) + strlen(mark) : text.size);
}

struct cg_bytes cg_ptx_skip_blanks(struct cg_bytes text)
{
    while (text.size > 0) {
        if (cg_bytes_start_with(text, "//"))
            text = after(text, "\n");
        else if (cg_bytes_start_with(text, "/*"))
            text = after(cg_bytes_from(text, 2), "*/");
        else if (text.data[0] <= ' ')
            text = cg_bytes_from(text, 1);
        else
            break;
    }
    return text;
}

static bool is_digit(uint64_t character)
{
    return character >= '0' && character <= '9';
}

struct cg_bytes cg_ptx_header_value(struct cg_bytes ptx, const char *directive)
{
    static const char *const header[] = {".version", ".target"};
    for (size_t i = 0; i < CG_COUNT(header); i++) {
        ptx = cg_ptx_skip_blanks(ptx);
        if (!cg_bytes_start_with(ptx, header[i]))
            break;
        ptx = cg_ptx_skip_blanks(cg_bytes_from(ptx, strlen(header[i])));
        if (strcmp(directive, header[i]) == 0)
            return ptx;
        while (ptx.size > 0 && (is_digit(ptx.data[0]) || (ptx.data[0] == '.' && is_digit(cg_bytes_number(ptx, 1, 1)))))
            ptx = cg_bytes_from(ptx, 1);
    }
    return (struct cg_bytes){0};
}

struct cg_target cg_ptx_target(struct cg_bytes ptx)
{
    struct cg_target target = {0};
    struct cg_bytes name = cg_ptx_header_value(ptx, ".target");
    if (!cg_bytes_start_with(name, "sm_") && !cg_bytes_start_with(name, "compute_"))
        return target;
    name = after(name, "_");
    size_t at = 0;
    for (; at < ARCH_DIGITS && is_digit(cg_bytes_number(name, at, 1)); at++)
        target.arch = target.arch * 10 + name.data[at] - '0';
    uint64_t suffix = cg_bytes_number(name, at, 1);
    if (suffix == 'a' || suffix == 'f')
        target.variant = (char)suffix;
    return target;
}
