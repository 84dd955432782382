/* Loading and unloading device code, and the stack that it runs on. */
#include "libguard/core/heap/foreign.h"
#include "libguard/modules/handles.h"
#include "libguard/modules/loading.h"
#include "libguard/modules/proxies.h"
#include "libguard/modules/stack_limit.h"
#include "shim/hook.h"

CG_HOOK(cuModuleLoad, , 2000, (CUmodule * module, const char *path), (module, path))
{
    struct cg_load load = {.module = module, .path = path};
    return cg_load_rewritten(&load) ? CUDA_SUCCESS : cg_load_original(&load, real(module, path));
}

CG_HOOK(cuModuleLoadData, , 2000, (CUmodule * module, const void *image), (module, image))
{
    struct cg_load load = {.module = module, .image = image};
    return cg_load_rewritten(&load) ? CUDA_SUCCESS : cg_load_original(&load, real(module, image));
}

CG_HOOK(cuModuleLoadFatBinary, , 2000, (CUmodule * module, const void *image), (module, image))
{
    struct cg_load load = {.module = module, .image = image};
    return cg_load_rewritten(&load) ? CUDA_SUCCESS : cg_load_original(&load, real(module, image));
}

CG_HOOK(cuModuleLoadDataEx, , 2010,
        (CUmodule * module, const void *image, unsigned count, CUjit_option *names, void **values),
        (module, image, count, names, values))
{
    struct cg_load load = {.module = module, .image = image, .jit = {count, names, values}};
    return cg_load_rewritten(&load) ? CUDA_SUCCESS : cg_load_original(&load, real(module, image, count, names, values));
}

CG_HOOK(cuLibraryLoadData, , 12000,
        (CUlibrary * library, const void *image, CUjit_option *jit_names, void **jit_values, unsigned jit_count,
         CUlibraryOption *names, void **values, unsigned count),
        (library, image, jit_names, jit_values, jit_count, names, values, count))
{
    struct cg_load load = {.library = library,
                           .image = image,
                           .jit = {jit_count, jit_names, jit_values},
                           .library_options = {count, names, values}};
    if (cg_load_rewritten(&load))
        return CUDA_SUCCESS;
    return cg_load_original(&load, real(library, image, jit_names, jit_values, jit_count, names, values, count));
}

CG_HOOK(cuLibraryLoadFromFile, , 12000,
        (CUlibrary * library, const char *path, CUjit_option *jit_names, void **jit_values, unsigned jit_count,
         CUlibraryOption *names, void **values, unsigned count),
        (library, path, jit_names, jit_values, jit_count, names, values, count))
{
    struct cg_load load = {.library = library,
                           .path = path,
                           .jit = {jit_count, jit_names, jit_values},
                           .library_options = {count, names, values}};
    if (cg_load_rewritten(&load))
        return CUDA_SUCCESS;
    return cg_load_original(&load, real(library, path, jit_names, jit_values, jit_count, names, values, count));
}

static uint64_t before_unloading(const void *handle)
{
    cg_foreign_forget_globals(handle);
    cg_proxies_unload(handle);
    return cg_handles_load_number(handle);
}

static CUresult after_unloading(const void *handle, uint64_t load_number, CUresult result)
{
    if (result == CUDA_SUCCESS)
        cg_handles_forget_module(handle, load_number);
    return result;
}

CG_HOOK(cuModuleUnload, , 2000, (CUmodule module), (module))
{
    uint64_t load_number = before_unloading(module);
    return after_unloading(module, load_number, real(module));
}

CG_HOOK(cuLibraryUnload, , 12000, (CUlibrary library), (library))
{
    uint64_t load_number = before_unloading(library);
    return after_unloading(library, load_number, real(library));
}

CG_HOOK(cuLibraryGetModule, , 12000, (CUmodule * module, CUlibrary library), (module, library))
{
    CUresult result = real(module, library);
    if (result == CUDA_SUCCESS)
        cg_handles_add_module_of_library(*module, library);
    return result;
}

CG_HOOK(cuCtxSetLimit, , 3010, (CUlimit limit, size_t value), (limit, value))
{
    CUresult result = real(limit, value);
    if (result == CUDA_SUCCESS && limit == CU_LIMIT_STACK_SIZE)
        cg_stack_limit_was_set();
    return result;
}

CG_HOOK(cuCtxGetLimit, , 3010, (size_t * value, CUlimit limit), (value, limit))
{
    CUresult result = real(value, limit);
    if (result == CUDA_SUCCESS && limit == CU_LIMIT_STACK_SIZE)
        *value = cg_stack_limit_as_asked(*value);
    return result;
}
