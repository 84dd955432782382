#include "libguard/core/own_kernels.h"

#include "libguard/core/context.h"
#include "libguard/core/core.h"
#include "libguard/report/report.h"

#include <string.h>

extern const unsigned char cg_kernel_image[];

static const struct {
    const char *symbol;
    unsigned threads;
    size_t argument_size;
} shapes[CG_OWN_KERNEL_COUNT] = {
    [CG_SWEEP_KERNEL] = {"cudaguard_sweep", CG_SWEEP_THREADS, sizeof(struct cg_sweep)},
    [CG_UPDATE_KERNEL] = {"cudaguard_update", CG_UPDATE_THREADS, sizeof(struct cg_small_batch)},
    [CG_LARGE_UPDATE_KERNEL] = {"cudaguard_update_large", CG_UPDATE_THREADS, sizeof(struct cg_large_batch)},
    [CG_SET_KERNEL] = {"cudaguard_set", CG_SET_THREADS, sizeof(struct cg_words)},
};

static CUDA_KERNEL_NODE_PARAMS node_for(const struct cg_context *context, enum cg_own_kernel_name name, unsigned blocks,
                                        void **arguments)
{
    CUDA_KERNEL_NODE_PARAMS node = {.func = context->kernels[name].function, .kernelParams = arguments};
    node.gridDimX = blocks;
    node.blockDimX = shapes[name].threads;
    node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1;
    return node;
}

static void make_graph(struct cg_context *context, enum cg_own_kernel_name name)
{
    static struct cg_large_batch blank_argument;
    const struct cg_driver *driver = cg_core.driver;
    struct cg_own_kernel *kernel = &context->kernels[name];
    void *arguments[] = {&blank_argument};
    CUDA_KERNEL_NODE_PARAMS node = node_for(context, name, 1, arguments);
    if (driver->cuGraphCreate(&kernel->graph, 0) != CUDA_SUCCESS)
        return;
    if (driver->cuGraphAddKernelNode(&kernel->node, kernel->graph, NULL, 0, &node) != CUDA_SUCCESS ||
        driver->cuGraphInstantiateWithFlags(&kernel->executable, kernel->graph, 0) != CUDA_SUCCESS) {
        driver->cuGraphDestroy(kernel->graph);
        kernel->executable = NULL;
    }
}

CUresult cg_own_kernels_load(struct cg_context *context)
{
    CUmodule module;
    CUresult result = cg_core.driver->cuModuleLoadData(&module, cg_kernel_image);
    for (enum cg_own_kernel_name name = 0; !result && name < CG_OWN_KERNEL_COUNT; name++) {
        result = cg_core.driver->cuModuleGetFunction(&context->kernels[name].function, module, shapes[name].symbol);
        /* A profiler would show a graph without its kernel's name. */
        if (!result && !cg_profiler_is_attached())
            make_graph(context, name);
    }
    return result;
}

/* Green contexts share the driver's state, and a graph may not keep to one's multiprocessors as a launch does. */
static bool shares_its_device(const struct cg_context *context)
{
    for (const struct cg_context *other = cg_contexts; other; other = other->next)
        if (other != context && other->device == context->device)
            return true;
    return false;
}

/* A kernel, a host function or a wait for a value may last until the program's next step, and an event passes that on
 * to any device. */
static bool may_wait_for_host(void)
{
    for (const struct cg_context *context = cg_contexts; context; context = context->next)
        CG_VECTOR_EACH (stream, &context->streams)
            if (cg_max((*stream)->last_kernel, (*stream)->last_blind_wait) > (*stream)->done)
                return true;
    return false;
}

/* False if the graph can't be made to run the kernel so. */
static bool aim_graph(struct cg_context *context, enum cg_own_kernel_name name, unsigned blocks, void **arguments)
{
    struct cg_own_kernel *kernel = &context->kernels[name];
    size_t size = shapes[name].argument_size;
    if (!kernel->executable || shares_its_device(context))
        return false;
    bool fits = size <= sizeof kernel->argument;
    if (fits && kernel->blocks == blocks && memcmp(kernel->argument, arguments[0], size) == 0)
        return true;
    /* The driver may allocate for a change, and that may wait for the work that is queued. */
    if (may_wait_for_host() || cg_core.open_captures)
        return false;
    CUDA_KERNEL_NODE_PARAMS node = node_for(context, name, blocks, arguments);
    kernel->blocks = 0;
    if (cg_core.driver->cuGraphExecKernelNodeSetParams(kernel->executable, kernel->node, &node) != CUDA_SUCCESS)
        return false;
    if (fits) {
        kernel->blocks = blocks;
        memcpy(kernel->argument, arguments[0], size);
    }
    return true;
}

CUresult cg_own_kernel_launch(enum cg_own_kernel_name name, unsigned blocks, void *argument, struct cg_stream *stream)
{
    const struct cg_driver *driver = cg_core.driver;
    const struct cg_own_kernel *kernel = &stream->context->kernels[name];
    void *arguments[] = {argument};
    if (cg_stream_is_own(stream) && aim_graph(stream->context, name, blocks, arguments) &&
        driver->cuGraphLaunch(kernel->executable, stream->handle) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    return driver->cuLaunchKernel(kernel->function, blocks, 1, 1, shapes[name].threads, 1, 1, 0, stream->handle,
                                  arguments, NULL);
}

CUresult cg_set_words(struct cg_stream *stream, uint64_t address, uint32_t value, uint64_t count)
{
    enum { WORDS_PER_BLOCK = 8 * CG_SET_THREADS };
    if (!cg_stream_is_own(stream))
        return cg_core.driver->cuMemsetD32Async(address, value, count, stream->handle);
    struct cg_words words = {.address = address, .count = count, .value = value};
    unsigned blocks = (unsigned)cg_min(count / WORDS_PER_BLOCK + 1, CG_MAX_OWN_BLOCKS);
    return cg_own_kernel_launch(CG_SET_KERNEL, blocks, &words, stream);
}

void cg_own_kernels_drop_graphs(struct cg_context *context)
{
    for (struct cg_own_kernel *kernel = context->kernels; kernel < context->kernels + CG_OWN_KERNEL_COUNT; kernel++) {
        if (!kernel->executable)
            continue;
        cg_core.driver->cuGraphExecDestroy(kernel->executable);
        cg_core.driver->cuGraphDestroy(kernel->graph);
        kernel->executable = NULL;
    }
}
