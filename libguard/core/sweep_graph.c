#include "libguard/core/sweep_graph.h"

#include "libguard/core/context.h"
#include "libguard/core/core.h"

#include <string.h>

/* Making a graph costs what some tens of replays save. */
#define REPEATS_WORTH_A_GRAPH 64U

static CUgraphExec make_graph(const struct cg_context *context, struct cg_sweep *sweep, unsigned blocks)
{
    const struct cg_driver *driver = cg_core.driver;
    CUDA_KERNEL_NODE_PARAMS kernel = {.func = context->sweep_kernel, .kernelParams = (void *[]){sweep}};
    kernel.gridDimX = blocks;
    kernel.blockDimX = CG_SWEEP_THREADS;
    kernel.gridDimY = kernel.gridDimZ = kernel.blockDimY = kernel.blockDimZ = 1;
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    if (driver->cuGraphCreate(&graph, 0) != CUDA_SUCCESS)
        return NULL;
    bool is_made = driver->cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel) == CUDA_SUCCESS &&
                   driver->cuGraphInstantiateWithFlags(&executable, graph, 0) == CUDA_SUCCESS;
    driver->cuGraphDestroy(graph);
    return is_made ? executable : NULL;
}

bool cg_sweep_graph_replay(struct cg_context *context, const struct cg_sweep *sweep, unsigned blocks)
{
    struct cg_sweep_graph *graph = &context->sweep_graph;
    /* A slice of the quarantine is another each time. */
    if (sweep->stretch_count)
        return false;
    if (memcmp(sweep, &graph->sweep, offsetof(struct cg_sweep, stretches)) != 0) {
        if (graph->executable)
            cg_core.driver->cuGraphExecDestroy(graph->executable);
        *graph = (struct cg_sweep_graph){.sweep = *sweep};
    }
    /* The driver may allocate for a graph, and that may wait for a kernel that is running. */
    if (graph->repeats < REPEATS_WORTH_A_GRAPH && !cg_context_is_busy(context) &&
        ++graph->repeats == REPEATS_WORTH_A_GRAPH)
        graph->executable = make_graph(context, &graph->sweep, blocks);
    return graph->executable && cg_core.driver->cuGraphLaunch(graph->executable, context->own->handle) == CUDA_SUCCESS;
}
