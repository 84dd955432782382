#include "libguard/core/calls/lifetime.h"
#include "libguard/core/heap/fence.h"
#include "shim/driver_library.h"
#include "shim/hook.h"
#include "shim/hooks/old_abis.h"
#include "shim/pools/frameworks.h"

static CUresult created(CUresult result, const CUcontext *context)
{
    if (result == CUDA_SUCCESS) {
        cg_context_created(*context);
        cg_frameworks_probe();
    }
    return result;
}

CG_HOOK(cuCtxCreate, _v2, 3020, (CUcontext * context, unsigned flags, CUdevice device), (context, flags, device))
{
    return created(real(context, flags, device), context);
}

CG_HOOK(cuCtxCreate, _v3, 11040,
        (CUcontext * context, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice device),
        (context, affinity, count, flags, device))
{
    return created(real(context, affinity, count, flags, device), context);
}

#if CUDA_VERSION >= 12050
CG_HOOK(cuCtxCreate, _v4, 12050, (CUcontext * context, CUctxCreateParams *settings, unsigned flags, CUdevice device),
        (context, settings, flags, device))
{
    return created(real(context, settings, flags, device), context);
}
#endif

CG_HOOK(cuDevicePrimaryCtxRetain, , 7000, (CUcontext * context, CUdevice device), (context, device))
{
    CUresult result = real(context, device);
    if (result == CUDA_SUCCESS)
        cg_primary_context_retained(*context, device);
    return created(result, context);
}

#define DESTROY_HOOK(suffix, version)                                      \
    CG_HOOK(cuCtxDestroy, suffix, version, (CUcontext context), (context)) \
    {                                                                      \
        struct cg_context *ending = cg_context_ending(context);            \
        return cg_context_ended(ending, CG_ENDS_FOR_SURE, real(context));  \
    }

DESTROY_HOOK(, 2000)
DESTROY_HOOK(_v2, 4000)

CG_HOOK(cuCtxAttach, , 2000, (CUcontext * context, unsigned flags), (context, flags))
{
    CUresult result = real(context, flags);
    if (result == CUDA_SUCCESS)
        cg_context_attached(*context);
    return result;
}

/* Long deprecated, but it is how PyCUDA destroys its contexts. */
CG_HOOK(cuCtxDetach, , 2000, (CUcontext context), (context))
{
    struct cg_context *ending = cg_context_detaching(context);
    return cg_context_ended(ending, CG_ENDS_FOR_SURE, real(context));
}

static CUresult end_primary(CUresult (*real)(CUdevice), CUdevice device, bool is_reset)
{
    struct cg_context *ending = cg_primary_context_ending(device, is_reset);
    return cg_context_ended(ending, is_reset ? CG_ENDS_FOR_SURE : CG_ENDS_IF_INACTIVE, real(device));
}

#define PRIMARY_HOOKS(suffix, version)                                               \
    CG_HOOK(cuDevicePrimaryCtxRelease, suffix, version, (CUdevice device), (device)) \
    {                                                                                \
        return end_primary(real, device, false);                                     \
    }                                                                                \
    CG_HOOK(cuDevicePrimaryCtxReset, suffix, version, (CUdevice device), (device))   \
    {                                                                                \
        return end_primary(real, device, true);                                      \
    }

PRIMARY_HOOKS(, 7000)
PRIMARY_HOOKS(_v2, 11000)

CG_HOOK(cuCtxEnablePeerAccess, , 4000, (CUcontext peer, unsigned flags), (peer, flags))
{
    CUresult result = real(peer, flags);
    if (result == CUDA_SUCCESS)
        cg_fence_allow_peer(peer);
    return result;
}
