/* The cuGetProcAddress route. These work before the library has started, so they don't use CG_HOOK. */
#include "shim/hook_table.h"
#include "shim/pools/frameworks.h"

CG_EXPORT CUresult get_proc_address(const char *name, void **function, int version,
                                    cuuint64_t flags) __asm__("cuGetProcAddress");
CG_EXPORT CUresult get_proc_address_v2(const char *name, void **function, int version, cuuint64_t flags,
                                       CUdriverProcAddressQueryResult *status) __asm__("cuGetProcAddress_v2");
CG_EXPORT CUresult initialise(unsigned flags) __asm__("cuInit");

CG_HOOK_ROW(first_abi, "cuGetProcAddress", "cuGetProcAddress", 11030, false, get_proc_address);
CG_HOOK_ROW(second_abi, "cuGetProcAddress", "cuGetProcAddress_v2", 12000, false, get_proc_address_v2);
CG_HOOK_ROW(init, "cuInit", "cuInit", 2000, false, initialise);

static CUresult substitute(CUresult result, const char *name, void **function, int version, cuuint64_t flags,
                           const void *caller)
{
    if (result != CUDA_SUCCESS || !name || !function || !*function)
        return result;
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    struct cg_hook *hook = cg_hook_for_request(name, version, per_thread, *function);
    if (hook && *function != hook->ours && !cg_is_tool_code(caller)) {
        hook->real = *function;
        *function = hook->ours;
    }
    return result;
}

CUresult get_proc_address(const char *name, void **function, int version, cuuint64_t flags)
{
    PFN_cuGetProcAddress_v11030 real = (PFN_cuGetProcAddress_v11030)cg_hook_real(&hook_first_abi);
    CUresult result = real ? real(name, function, version, flags) : CUDA_ERROR_NOT_SUPPORTED;
    return substitute(result, name, function, version, flags, __builtin_return_address(0));
}

CUresult get_proc_address_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    PFN_cuGetProcAddress_v12000 real = (PFN_cuGetProcAddress_v12000)cg_hook_real(&hook_second_abi);
    CUresult result = real ? real(name, function, version, flags, status) : CUDA_ERROR_NOT_SUPPORTED;
    return substitute(result, name, function, version, flags, __builtin_return_address(0));
}

CUresult initialise(unsigned flags)
{
    PFN_cuInit_v2000 real = (PFN_cuInit_v2000)cg_hook_real(&hook_init);
    CUresult result = real ? real(flags) : CUDA_ERROR_NOT_SUPPORTED;
    if (result == CUDA_SUCCESS && cg_enter()) {
        /* Each framework has a runtime of its own, and each of those comes here once. */
        cg_frameworks_probe();
        cg_leave();
    }
    return result;
}
