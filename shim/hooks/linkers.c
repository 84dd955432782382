/* The driver's linker. The program gets just what it would bare; we note what each linked cubin was made from. */
#include "libguard/modules/cubin_sources.h"
#include "libguard/modules/jit_options.h"
#include "libguard/modules/vendor_loads.h"
#include "shim/hook.h"

static struct cg_ptxas_options ptxas_options(unsigned count, CUjit_option *names, void **values)
{
    struct cg_ptxas_options options = {0};
    struct cg_jit_list list;
    if (cg_jit_list_copy(&list, &(struct cg_jit_options){count, names, values}))
        cg_jit_to_ptxas(&list, &options);
    return options;
}

CG_HOOK(cuLinkCreate, _v2, 6050, (unsigned count, CUjit_option *names, void **values, CUlinkState *state),
        (count, names, values, state))
{
    struct cg_ptxas_options options = ptxas_options(count, names, values);
    CUresult result = real(count, names, values, state);
    if (result == CUDA_SUCCESS && !cg_is_vendor_call())
        cg_sources_link_begin(*state, &options);
    return result;
}

CG_HOOK(cuLinkAddData, _v2, 6050,
        (CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name, unsigned count,
         CUjit_option *names, void **values),
        (state, type, data, size, name, count, names, values))
{
    struct cg_ptxas_options options = ptxas_options(count, names, values);
    CUresult result = real(state, type, data, size, name, count, names, values);
    /* PTX must end in NUL here, so programs are careless about its size. */
    if (result == CUDA_SUCCESS)
        cg_sources_link_add(state, type == CU_JIT_INPUT_PTX ? cg_bytes_of_string(data) : (struct cg_bytes){data, size},
                            &options);
    return result;
}

CG_HOOK(cuLinkAddFile, _v2, 6050,
        (CUlinkState state, CUjitInputType type, const char *path, unsigned count, CUjit_option *names, void **values),
        (state, type, path, count, names, values))
{
    struct cg_ptxas_options options = ptxas_options(count, names, values);
    CUresult result = real(state, type, path, count, names, values);
    if (result == CUDA_SUCCESS)
        cg_sources_link_add_file(state, path, &options);
    return result;
}

CG_HOOK(cuLinkComplete, , 5050, (CUlinkState state, void **cubin, size_t *size), (state, cubin, size))
{
    size_t own_size = 0;
    size_t *size_out = size ? size : &own_size;
    CUresult result = real(state, cubin, size_out);
    if (result == CUDA_SUCCESS && cubin)
        cg_sources_link_complete(state, (struct cg_bytes){*cubin, *size_out});
    return result;
}

CG_HOOK(cuLinkDestroy, , 5050, (CUlinkState state), (state))
{
    cg_sources_link_end(state);
    return real(state);
}
