/* Adds cuCtxAttach and cuCtxDetach, as cuda.h describes them, to the stand-in driver, for one context at a time. */
#define CUDA_ENABLE_DEPRECATED
#include "libguard/support/basics.h"

#include <cuda.h>
#include <dlfcn.h>

static unsigned attachments;

CG_EXPORT CUresult cuCtxAttach(CUcontext *pctx, unsigned flags)
{
    (void)flags;
    attachments++;
    return cuCtxGetCurrent(pctx);
}

CG_EXPORT CUresult cuCtxDetach(CUcontext ctx)
{
    if (attachments) {
        attachments--;
        return CUDA_SUCCESS;
    }
    /* The driver's own, which no hook sees. */
    return ((CUresult(*)(CUcontext))dlsym(RTLD_NEXT, "cuCtxDestroy_v2"))(ctx);
}
