/* A cubin's ELF tables, kernels and options, and its line tables through to the PTX with its lines restored. */
#include "libguard/image/embedded_ptx.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cg_bytes bytes = {data, size};
    struct cg_cubin cubin;
    if (!cg_cubin_open(&cubin, bytes))
        return 0;
    if (cg_elf_extent(&cubin.elf) > size)
        abort();

    cg_cubin_names names = {0};
    cg_cubin_read_names(bytes, &names);
    CG_VECTOR_EACH (name, &names)
        if (!cg_cubin_find_name(&names, name->name) || cg_max_threads(name) == 0)
            abort();
    cg_vector_free(&names);

    cg_cubin_options(&cubin, 1, &(struct cg_ptxas_options){0});
    cg_texts units = {0};
    cg_embedded_ptx(&cubin, &units);
    cg_texts_free(&units);
    return 0;
}
