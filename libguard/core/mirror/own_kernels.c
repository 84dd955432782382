#include "libguard/core/mirror/own_kernels.h"

#include "libguard/core/state/context.h"
#include "libguard/core/state/core.h"

extern const unsigned char cg_kernel_image[];

static const struct {
    const char *symbol;
    unsigned threads;
} kernels[CG_OWN_KERNEL_COUNT] = {
    [CG_SWEEP_KERNEL] = {"cudaguard_sweep", CG_SWEEP_THREADS},
    [CG_UPDATE_KERNEL] = {"cudaguard_update", CG_UPDATE_THREADS},
    [CG_LARGE_UPDATE_KERNEL] = {"cudaguard_update_large", CG_UPDATE_THREADS},
};

CUresult cg_own_kernels_load(struct cg_context *context)
{
    CUmodule module;
    CUresult result = cg_core.driver->cuModuleLoadData(&module, cg_kernel_image);
    for (enum cg_own_kernel kernel = 0; !result && kernel < CG_OWN_KERNEL_COUNT; kernel++)
        result = cg_core.driver->cuModuleGetFunction(&context->kernels[kernel], module, kernels[kernel].symbol);
    return result;
}

CUresult cg_own_kernel_launch(enum cg_own_kernel kernel, unsigned blocks, void *argument, struct cg_stream *stream)
{
    return cg_core.driver->cuLaunchKernel(stream->context->kernels[kernel], blocks, 1, 1, kernels[kernel].threads, 1, 1,
                                          0, stream->handle, (void *[]){argument}, NULL);
}
