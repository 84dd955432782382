/* A green context is a share of a device's multiprocessors, with streams of its own and the primary context's memory.
 */
#include "libguard/core/calls/lifetime.h"
#include "libguard/core/calls/ordering.h"
#include "shim/driver_library.h"
#include "shim/hook.h"

#if CUDA_VERSION >= 12040

static CUcontext context_of(CUgreenCtx green)
{
    CUcontext context = NULL;
    if (green)
        cg_driver_table()->cuCtxFromGreenCtx(&context, green);
    return context;
}

CG_HOOK(cuGreenCtxCreate, , 12040, (CUgreenCtx * green, CUdevResourceDesc resources, CUdevice device, unsigned flags),
        (green, resources, device, flags))
{
    CUresult result = real(green, resources, device, flags);
    CUcontext context = result == CUDA_SUCCESS ? context_of(*green) : NULL;
    if (context)
        cg_green_context_created(context, device);
    return result;
}

CG_HOOK(cuGreenCtxDestroy, , 12040, (CUgreenCtx green), (green))
{
    struct cg_context *ending = cg_green_context_ending(context_of(green));
    return cg_context_ended(ending, CG_ENDS_IF_INACTIVE, real(green));
}

CG_HOOK(cuGreenCtxRecordEvent, , 12040, (CUgreenCtx green, CUevent event), (green, event))
{
    if (green)
        cg_context_event_recording(event, context_of(green));
    return real(green, event);
}

CG_HOOK(cuGreenCtxWaitEvent, , 12040, (CUgreenCtx green, CUevent event), (green, event))
{
    CUresult result = real(green, event);
    if (result == CUDA_SUCCESS)
        cg_context_event_awaited(event, context_of(green));
    return result;
}

#endif
