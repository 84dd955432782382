/* The cuGetProcAddress route. These work before the library has started, so they don't use CG_HOOK. */
#include "libguard/report/report.h"
#include "shim/hook_table.h"
#include "shim/pools/frameworks.h"

#include <stdatomic.h>

CG_EXPORT CUresult get_proc_address(const char *name, void **function, int version,
                                    cuuint64_t flags) __asm__("cuGetProcAddress");
CG_EXPORT CUresult get_proc_address_v2(const char *name, void **function, int version, cuuint64_t flags,
                                       CUdriverProcAddressQueryResult *status) __asm__("cuGetProcAddress_v2");
CG_EXPORT CUresult initialise(unsigned flags) __asm__("cuInit");

CG_HOOK_ROW(first_abi, "cuGetProcAddress", "cuGetProcAddress", 11030, false, get_proc_address);
CG_HOOK_ROW(second_abi, "cuGetProcAddress", "cuGetProcAddress_v2", 12000, false, get_proc_address_v2);
CG_HOOK_ROW(init, "cuInit", "cuInit", 2000, false, initialise);

/* Makes a request through `way`, which is one of the two rows for cuGetProcAddress. */
static CUresult ask(struct cg_hook *way, const char *name, void **function, int version, cuuint64_t flags,
                    CUdriverProcAddressQueryResult *status)
{
    void *real = cg_hook_real(way);
    if (!real)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (way == &hook_first_abi)
        return ((PFN_cuGetProcAddress_v11030)real)(name, function, version, flags);
    return ((PFN_cuGetProcAddress_v12000)real)(name, function, version, flags, status);
}

/* Any release may change a function's parameters, whatever our headers say. So a hook stands in only for the function
 * that the driver also gives for the hook's own version. */
static bool was_written_for(const struct cg_hook *hook, struct cg_hook *way, const void *function, int version,
                            cuuint64_t flags)
{
    int own_version = cg_hook_first_version(hook);
    void *known = NULL;
    return version == own_version ||
           (ask(way, hook->name, &known, own_version, flags, NULL) == CUDA_SUCCESS && known == function);
}

static void tell_of_newer_version(const char *name, int version)
{
    /* The legacy variant keeps the mark for the per-thread one too. */
    if (!atomic_exchange(&cg_hook_for_request(name, version, false)->is_outdated, true))
        cg_notice(1,
                  "warning: the program looked up %s as of CUDA %d.%d, in a form that this cudaguard doesn't know. "
                  "Calls of it go unseen, which can hide errors or cause false ones; update cudaguard",
                  name, version / 1000, version % 1000 / 10);
}

static CUresult answer(struct cg_hook *way, const char *name, void **function, int version, cuuint64_t flags,
                       CUdriverProcAddressQueryResult *status, const void *caller)
{
    CUresult result = ask(way, name, function, version, flags, status);
    if (result != CUDA_SUCCESS || !name || !function || !*function)
        return result;
    struct cg_hook *hook = cg_hook_for_request(name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (!hook || *function == hook->ours || cg_is_tool_code(caller))
        return result;
    if (was_written_for(hook, way, *function, version, flags)) {
        hook->real = *function;
        *function = hook->ours;
    } else {
        tell_of_newer_version(name, version);
    }
    return result;
}

CUresult get_proc_address(const char *name, void **function, int version, cuuint64_t flags)
{
    return answer(&hook_first_abi, name, function, version, flags, NULL, __builtin_return_address(0));
}

CUresult get_proc_address_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    return answer(&hook_second_abi, name, function, version, flags, status, __builtin_return_address(0));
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
