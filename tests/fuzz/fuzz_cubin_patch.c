/* The decoder, the patcher and the ELF writer. What they write must be a cubin that they can read again. */
#include "libguard/image/cubin.h"
#include "libguard/image/elf_draft.h"
#include "libguard/sass/extract.h"
#include "libguard/sass/patch.h"

static uint64_t any_address(void *user, const char *name)
{
    (void)user;
    return name[0] ? 0x7f0000000000 : 0;
}

static void require_sound(struct cg_bytes bytes)
{
    struct cg_cubin cubin;
    struct cg_elf_draft draft;
    if (!cg_cubin_open(&cubin, bytes) || !cg_draft_open(&draft, &cubin.elf))
        abort();
    cg_draft_free(&draft);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cg_bytes bytes = {data, size};
    struct cg_sass_settings settings = {.provenance = true, .twins = true};
    struct cg_unit unit;
    if (cg_sass_patch(bytes, &settings, &unit, &(unsigned){0}))
        return 0;
    require_sound(cg_bytes_of_text(&unit.text));
    for (size_t i = 0; i < unit.site_count; i++)
        if (unit.sites[i].function >= unit.function_count ||
            (unit.sites[i].line && unit.sites[i].file >= unit.file_count))
            abort();
    struct cg_text alone = {0};
    cg_sass_can_extract(bytes);
    if (unit.function_count && !cg_sass_extract(bytes, unit.functions[0].name, &alone) &&
        !cg_sass_bind_variables(&alone, any_address, NULL))
        require_sound(cg_bytes_of_text(&alone));
    cg_text_free(&alone);
    cg_unit_free(&unit);
    return 0;
}
