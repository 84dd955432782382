/* Calls about one kernel. Its twin and its proxy must get the same settings, and be loaded by the same calls, but never
 * show. */
#include "libguard/modules/handles.h"
#include "libguard/modules/proxies.h"
#include "libguard/modules/twins.h"
#include "shim/hook.h"

/* `twin_arguments` repeats the call for `twin`, and `for_proxy` is called with the handle. */
#define MIRRORED_HOOK(name, version, handle, for_proxy, parameters, arguments, twin_arguments) \
    CG_HOOK(name, , version, parameters, arguments)                                            \
    {                                                                                          \
        CUresult result = real arguments;                                                      \
        void *twin = result == CUDA_SUCCESS ? cg_twin_of((CUfunction)(handle)) : NULL;         \
        if (twin)                                                                              \
            real twin_arguments;                                                               \
        if (result == CUDA_SUCCESS)                                                            \
            for_proxy((CUfunction)(handle));                                                   \
        return result;                                                                         \
    }

static void load_proxy(CUfunction function)
{
    cg_proxy_of(function, NULL);
}

MIRRORED_HOOK(cuFuncSetAttribute, 9000, function, cg_proxies_note_setting,
              (CUfunction function, CUfunction_attribute attribute, int value), (function, attribute, value),
              (twin, attribute, value))
MIRRORED_HOOK(cuFuncSetCacheConfig, 3000, function, cg_proxies_note_setting, (CUfunction function, CUfunc_cache cache),
              (function, cache), (twin, cache))
MIRRORED_HOOK(cuKernelSetAttribute, 12000, kernel, cg_proxies_note_setting,
              (CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device),
              (attribute, value, kernel, device), (attribute, value, twin, device))
MIRRORED_HOOK(cuKernelSetCacheConfig, 12000, kernel, cg_proxies_note_setting,
              (CUkernel kernel, CUfunc_cache cache, CUdevice device), (kernel, cache, device), (twin, cache, device))

/* Loading a kernel waits for those that are running, so a program with a waiting kernel loads the others first. */

MIRRORED_HOOK(cuFuncGetAttribute, 2020, function, load_proxy,
              (int *value, CUfunction_attribute attribute, CUfunction function), (value, attribute, function),
              (&(int){0}, attribute, twin))
MIRRORED_HOOK(cuKernelGetAttribute, 12000, kernel, load_proxy,
              (int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device),
              (value, attribute, kernel, device), (&(int){0}, attribute, twin, device))

CG_HOOK(cuModuleGetFunction, , 2000, (CUfunction * function, CUmodule module, const char *name),
        (function, module, name))
{
    CUresult result = real(function, module, name);
    if (result == CUDA_SUCCESS) {
        cg_handles_add_function(*function, module, name);
        cg_twin_load(*function);
        load_proxy(*function);
    }
    return result;
}

CG_HOOK(cuLibraryGetKernel, , 12000, (CUkernel * kernel, CUlibrary library, const char *name), (kernel, library, name))
{
    CUresult result = real(kernel, library, name);
    if (result == CUDA_SUCCESS)
        cg_handles_add_kernel(*kernel, library, name);
    return result;
}

CG_HOOK(cuKernelGetFunction, , 12000, (CUfunction * function, CUkernel kernel), (function, kernel))
{
    CUresult result = real(function, kernel);
    if (result == CUDA_SUCCESS) {
        cg_handles_add_function_of_kernel(*function, kernel);
        cg_twin_load(*function);
        load_proxy(*function);
    }
    return result;
}

#if CUDA_VERSION >= 12040

MIRRORED_HOOK(cuFuncLoad, 12040, function, load_proxy, (CUfunction function), (function), (twin))

CG_HOOK(cuModuleGetFunctionCount, , 12040, (unsigned *count, CUmodule module), (count, module))
{
    return count && cg_has_twins(module) ? cg_list_functions(module, NULL, 0, count) : real(count, module);
}

CG_HOOK(cuModuleEnumerateFunctions, , 12040, (CUfunction * functions, unsigned room, CUmodule module),
        (functions, room, module))
{
    return functions && cg_has_twins(module) ? cg_list_functions(module, functions, room, &(unsigned){0})
                                             : real(functions, room, module);
}

CG_HOOK(cuLibraryGetKernelCount, , 12040, (unsigned *count, CUlibrary library), (count, library))
{
    return count && cg_has_twins(library) ? cg_list_kernels(library, NULL, 0, count) : real(count, library);
}

CG_HOOK(cuLibraryEnumerateKernels, , 12040, (CUkernel * kernels, unsigned room, CUlibrary library),
        (kernels, room, library))
{
    unsigned count = room;
    CUresult result = kernels && cg_has_twins(library) ? cg_list_kernels(library, kernels, room, &count)
                                                       : real(kernels, room, library);
    if (result == CUDA_SUCCESS)
        cg_handles_add_kernels(kernels, (unsigned)cg_min(room, count), library);
    return result;
}

#endif
