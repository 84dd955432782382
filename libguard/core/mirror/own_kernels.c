#include "libguard/core/mirror/own_kernels.h"

#include "libguard/core/state/block.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"

#define LARGEST_MEMORY_CHUNK (16 * CG_PAGE_SIZE)

extern const unsigned char cg_kernel_image[];

static const struct {
    const char *symbol;
    unsigned threads;
} kernels[CG_OWN_KERNEL_COUNT] = {
    [CG_SWEEP_KERNEL] = {"cudaguard_sweep", CG_SWEEP_THREADS},
    [CG_UPDATE_KERNEL] = {"cudaguard_update", CG_UPDATE_THREADS},
    [CG_LARGE_UPDATE_KERNEL] = {"cudaguard_update_large", CG_UPDATE_THREADS},
    [CG_CONTENTS_KERNEL] = {"cudaguard_contents", CG_CONTENTS_THREADS},
};

CUresult cg_own_kernels_load(struct cg_context *context)
{
    CUmodule module;
    CUresult result = cg_core.driver->cuModuleLoadData(&module, cg_kernel_image);
    for (enum cg_own_kernel kernel = 0; !result && kernel < CG_OWN_KERNEL_COUNT; kernel++)
        result = cg_core.driver->cuModuleGetFunction(&context->updates.kernels[kernel], module, kernels[kernel].symbol);
    /* A GPU that is newer than our build runs the PTX for an old one, so the code's target counts, not the GPU's. */
    int target = 0;
    if (!result)
        result =
            cg_core.driver->cuFuncGetAttribute(&target, CU_FUNC_ATTRIBUTE_PTX_VERSION, context->updates.kernels[0]);
    context->updates.kernels_wait = target >= CG_FIRST_WAITING_TARGET;
    return result;
}

CUresult cg_own_kernel_launch(enum cg_own_kernel kernel, unsigned blocks, void *argument, struct cg_stream *stream)
{
    /* After eight ordinary launches on a second stream, driver 580 takes longer over every kernel in the program's
     * graphs. Programmatic dependent launches don't count, and they keep their order if each kernel waits. */
    CUlaunchAttribute dependent = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {blocks,
                             1,
                             1,
                             kernels[kernel].threads,
                             1,
                             1,
                             .hStream = stream->handle,
                             .attrs = &dependent,
                             .numAttrs = stream->context->updates.kernels_wait && cg_stream_is_own(stream)};
    return cg_core.driver->cuLaunchKernelEx(&config, stream->context->updates.kernels[kernel], (void *[]){argument},
                                            NULL);
}

uint64_t cg_context_take_memory(struct cg_context *context, uint64_t size)
{
    const struct cg_driver *driver = cg_core.driver;
    struct cg_range *spare = &context->memory.spare;
    size = cg_round_up(size, CG_GRANULE);
    if (spare->end - spare->start < size) {
        uint64_t usual = cg_min(context->memory.taken / 4, LARGEST_MEMORY_CHUNK);
        uint64_t chunk = cg_round_up(cg_max(size, usual), CG_PAGE_SIZE);
        CUdeviceptr address;
        if (driver->cuMemAlloc(&address, chunk) != CUDA_SUCCESS ||
            !cg_context_expect(context, driver->cuMemsetD32Async(address, 0, chunk / 4, context->own->handle),
                               "clearing memory"))
            return 0;
        context->updates.own_batches++;
        context->memory.taken += chunk;
        *spare = (struct cg_range){address, address + chunk};
    }
    spare->start += size;
    return spare->start - size;
}
