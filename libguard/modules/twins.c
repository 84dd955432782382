#include "libguard/modules/twins.h"

#include "libguard/modules/environment.h"
#include "libguard/modules/handles.h"

static CUfunction counterpart_of(CUfunction function)
{
    const struct cg_driver *driver = cg_modules_driver;
    struct cg_pairing pairing = cg_handles_pairing(function);
    if (!pairing.name)
        return pairing.counterpart;
    CUfunction found = NULL;
    CUmodule module;
    CUresult result = pairing.library ? driver->cuLibraryGetKernel((CUkernel *)&found, pairing.library, pairing.name)
                                      : driver->cuFuncGetModule(&module, function);
    if (result == CUDA_SUCCESS && !pairing.library)
        result = driver->cuModuleGetFunction(&found, module, pairing.name);
    /* A program warms a kernel up so that no later launch has to load it, and a later launch may take either copy. */
    if (result == CUDA_SUCCESS && pairing.library)
        driver->cuKernelGetFunction(&(CUfunction){0}, (CUkernel)function);
    if (result == CUDA_SUCCESS)
        cg_handles_pair(function, found, pairing.name);
    free(pairing.name);
    return result == CUDA_SUCCESS ? found : NULL;
}

CUfunction cg_twin_of(CUfunction function)
{
    cg_handles_identify(function);
    return counterpart_of(function);
}

void cg_twin_load(CUfunction function)
{
    counterpart_of(function);
}

bool cg_is_twin(CUfunction function)
{
    cg_handles_identify(function);
    return cg_handles_is_twin(function);
}

CUfunction cg_without_twin(CUfunction function)
{
    CUfunction own = cg_is_twin(function) ? counterpart_of(function) : NULL;
    return own ? own : function;
}

bool cg_has_twins(const void *module)
{
    return cg_handles_has_twins(module);
}

static CUresult list(void *module, bool is_library, CUfunction *own, unsigned room, unsigned *count)
{
    const struct cg_driver *driver = cg_modules_driver;
    unsigned total = 0;
    CUresult result =
        is_library ? driver->cuLibraryGetKernelCount(&total, module) : driver->cuModuleGetFunctionCount(&total, module);
    CUfunction *all = calloc(total + 1ULL, sizeof(CUfunction));
    if (!all)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS)
        result = is_library ? driver->cuLibraryEnumerateKernels((CUkernel *)all, total, module)
                            : driver->cuModuleEnumerateFunctions(all, total, module);
    *count = 0;
    for (unsigned i = 0; result == CUDA_SUCCESS && i < total; i++) {
        const char *name;
        result = is_library ? driver->cuKernelGetName(&name, (CUkernel)all[i]) : driver->cuFuncGetName(&name, all[i]);
        if (result == CUDA_SUCCESS && !cg_handles_name_is_twin(module, name) && ++*count <= room)
            own[*count - 1] = all[i];
    }
    free((void *)all);
    return result;
}

CUresult cg_list_functions(CUmodule module, CUfunction *functions, unsigned room, unsigned *count)
{
    return list(module, false, functions, room, count);
}

CUresult cg_list_kernels(CUlibrary library, CUkernel *kernels, unsigned room, unsigned *count)
{
    return list(library, true, (CUfunction *)kernels, room, count);
}
