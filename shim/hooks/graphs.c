#include "libguard/core/calls/graph.h"
#include "libguard/core/calls/graph_nodes.h"
#include "libguard/core/calls/kept_graphs.h"
#include "libguard/core/calls/node_kernels.h"
#include "shim/hooks/new_abis.h"
#include "shim/hooks/old_abis.h"
#include "shim/hooks/transfer.h"

static CUresult instantiated(CUresult result, const CUgraphExec *executable, CUgraph graph, uint64_t flags)
{
    if (result == CUDA_SUCCESS)
        cg_graph_instantiated(*executable, graph, flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
    return result;
}

static CUresult updated(CUresult result, CUgraphExec executable, CUgraph graph)
{
    if (result == CUDA_SUCCESS)
        cg_graph_updated(executable, graph);
    return result;
}

#define INSTANTIATE_HOOK(suffix, version)                                                             \
    CG_HOOK(cuGraphInstantiate, suffix, version,                                                      \
            (CUgraphExec * executable, CUgraph graph, CUgraphNode * culprit, char *log, size_t size), \
            (executable, graph, culprit, log, size))                                                  \
    {                                                                                                 \
        return instantiated(real(executable, graph, culprit, log, size), executable, graph, 0);       \
    }

INSTANTIATE_HOOK(, 10000)
INSTANTIATE_HOOK(_v2, 11000)

CG_HOOK(cuGraphInstantiateWithFlags, , 11040, (CUgraphExec * executable, CUgraph graph, unsigned long long flags),
        (executable, graph, flags))
{
    return instantiated(real(executable, graph, flags), executable, graph, flags);
}

CG_STREAM_HOOK(cuGraphInstantiateWithParams, , 12000, _ptsz,
               (CUgraphExec * executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *settings),
               (executable, graph, settings))
{
    return instantiated(real(executable, graph, settings), executable, graph, settings ? settings->flags : 0);
}

CG_HOOK(cuGraphExecUpdate, , 10020,
        (CUgraphExec executable, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *outcome),
        (executable, graph, culprit, outcome))
{
    return updated(real(executable, graph, culprit, outcome), executable, graph);
}

CG_HOOK(cuGraphExecUpdate, _v2, 12000, (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *outcome),
        (executable, graph, outcome))
{
    return updated(real(executable, graph, outcome), executable, graph);
}

CG_HOOK(cuGraphExecDestroy, , 10000, (CUgraphExec executable), (executable))
{
    cg_graph_destroyed(executable);
    return real(executable);
}

CG_HOOK(cuGraphDestroy, , 10000, (CUgraph graph), (graph))
{
    return cg_graph_put_off_destruction(graph) ? CUDA_SUCCESS : real(graph);
}

CG_HOOK(cuGraphDestroyNode, , 10000, (CUgraphNode node), (node))
{
    cg_graph_node_destroyed(node);
    return real(node);
}

CG_HOOK(cuGraphChildGraphNodeGetGraph, , 10000, (CUgraphNode node, CUgraph *child), (node, child))
{
    CUresult result = real(node, child);
    if (result == CUDA_SUCCESS)
        cg_graph_note_owned_by_node(*child);
    return result;
}

CG_STREAM_HOOK(cuGraphLaunch, , 10000, _ptsz, (CUgraphExec executable, CUstream stream), (executable, stream))
{
    return cg_graph_launch(executable, CG_STREAM(stream), real);
}

#define NEW_NODE_PARAMETERS CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count
#define NEW_NODE node, graph, after, count

CG_HOOK(cuGraphExecChildGraphNodeSetParams, , 11010, (CUgraphExec executable, CUgraphNode node, CUgraph child),
        (executable, node, child))
{
    CUresult result = real(executable, node, child);
    if (result == CUDA_SUCCESS)
        cg_graph_set_child(executable, node, child);
    return result;
}

CG_HOOK(cuGraphNodeSetEnabled, , 11060, (CUgraphExec executable, CUgraphNode node, unsigned enabled),
        (executable, node, enabled))
{
    CUresult result = real(executable, node, enabled);
    if (result == CUDA_SUCCESS)
        cg_graph_set_enabled(executable, node, enabled);
    return result;
}

static CUresult transfer_set(CUresult result, CUgraphExec executable, CUgraphNode node, const struct cg_span spans[2])
{
    if (result == CUDA_SUCCESS)
        cg_graph_set_transfer(executable, node, spans);
    return result;
}

/* The three ways to give a graph a copy or a fill. `describe` is a statement that fills in `spans` from `work`. */
#define TRANSFER_NODE_HOOKS(kind, type, describe)                                                        \
    CG_HOOK(cuGraphAdd##kind##Node, , 10000, (NEW_NODE_PARAMETERS, const type *work, CUcontext context), \
            (NEW_NODE, work, context))                                                                   \
    {                                                                                                    \
        struct cg_span spans[2] = {{0}};                                                                 \
        describe;                                                                                        \
        RETURN_CHECKED("cuGraphAdd" #kind "Node", spans, 2, NULL, false, real(NEW_NODE, work, context)); \
    }                                                                                                    \
    CG_HOOK(cuGraph##kind##NodeSetParams, , 10000, (CUgraphNode node, const type *work), (node, work))   \
    {                                                                                                    \
        struct cg_span spans[2] = {{0}};                                                                 \
        describe;                                                                                        \
        RETURN_CHECKED("cuGraph" #kind "NodeSetParams", spans, 2, NULL, false, real(node, work));        \
    }                                                                                                    \
    CG_HOOK(cuGraphExec##kind##NodeSetParams, , 10020,                                                   \
            (CUgraphExec executable, CUgraphNode node, const type *work, CUcontext context),             \
            (executable, node, work, context))                                                           \
    {                                                                                                    \
        struct cg_span spans[2] = {{0}};                                                                 \
        describe;                                                                                        \
        RETURN_CHECKED("cuGraphExec" #kind "NodeSetParams", spans, 2, NULL, false,                       \
                       transfer_set(real(executable, node, work, context), executable, node, spans));    \
    }

TRANSFER_NODE_HOOKS(Memcpy, CUDA_MEMCPY3D, cg_spans_of_copy(work, spans))
TRANSFER_NODE_HOOKS(Memset, CUDA_MEMSET_NODE_PARAMS, spans[0] = cg_span_of_fill(work))

CG_HOOK(cuGraphExecBatchMemOpNodeSetParams, , 11070,
        (CUgraphExec executable, CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch),
        (executable, node, batch))
{
    CUresult result = transfer_set(real(executable, node, batch), executable, node, (struct cg_span[2]){{0}});
    if (result == CUDA_SUCCESS)
        cg_memory_operations_check("cuGraphExecBatchMemOpNodeSetParams", batch->paramArray, batch->count, NULL);
    return result;
}

#if CUDA_VERSION >= 12020

/* The later description of a kernel node adds nothing to the earlier. */
static CUDA_KERNEL_NODE_PARAMS kernel_of(const CUgraphNodeParams *work)
{
    return (CUDA_KERNEL_NODE_PARAMS){.func = work->kernel.func,
                                     .kernelParams = work->kernel.kernelParams,
                                     .extra = work->kernel.extra,
                                     .kern = work->kernel.kern,
                                     .ctx = work->kernel.ctx};
}

/* The driver writes to the descriptions of some kinds of node, but not to a kernel's. */
static CUgraphNodeParams *with_proxy(CUgraphNodeParams *work, CUgraphNodeParams *copy)
{
    if (!work || work->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return work;
    *copy = *work;
    cg_node_use_proxy(&copy->kernel.func, &copy->kernel.kern, copy->kernel.ctx);
    return copy;
}

static CUresult node_added(CUresult result, const CUgraphNode *node CG_UNUSED, const CUgraphNodeParams *work CG_UNUSED)
{
#if CUDA_VERSION >= 12030
    if (result == CUDA_SUCCESS && work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        cg_conditional_node_added(*node, work->conditional.phGraph_out, work->conditional.size);
#endif
    return result;
}

/* Does what must precede a new or changed node, and gives the bytes that it copies or fills. */
static void prepare_node(const CUgraphNodeParams *work, struct cg_span spans[2])
{
    if (work && work->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        cg_spans_of_copy(&work->memcpy.copyParams, spans);
    else if (work && work->type == CU_GRAPH_NODE_TYPE_GRAPH)
        cg_graph_becomes_child(work->graph.graph);
    else if (work && work->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        cg_memory_operations_check("cuGraphAddNode", work->memOp.paramArray, work->memOp.count, NULL);
    else if (work && work->type == CU_GRAPH_NODE_TYPE_MEMSET)
        spans[0] = cg_span_of_fill(&(CUDA_MEMSET_NODE_PARAMS){work->memset.dst, work->memset.pitch, work->memset.value,
                                                              work->memset.elementSize, work->memset.width,
                                                              work->memset.height});
}

CG_HOOK(cuGraphAddNode, , 12020, (NEW_NODE_PARAMETERS, CUgraphNodeParams *work), (NEW_NODE, work))
{
    struct cg_span spans[2] = {{0}};
    prepare_node(work, spans);
    CUgraphNodeParams copy;
    work = with_proxy(work, &copy);
    RETURN_CHECKED("cuGraphAddNode", spans, 2, NULL, false, node_added(real(NEW_NODE, work), node, work));
}

#define ADD_NODE_HOOK(suffix, version)                                                                                \
    CG_HOOK(cuGraphAddNode, suffix, version,                                                                          \
            (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, size_t count, \
             CUgraphNodeParams *work),                                                                                \
            (node, graph, after, edges, count, work))                                                                 \
    {                                                                                                                 \
        struct cg_span spans[2] = {{0}};                                                                              \
        prepare_node(work, spans);                                                                                    \
        CUgraphNodeParams copy;                                                                                       \
        work = with_proxy(work, &copy);                                                                               \
        RETURN_CHECKED("cuGraphAddNode", spans, 2, NULL, false,                                                       \
                       node_added(real(node, graph, after, edges, count, work), node, work));                         \
    }

#define SET_NODE_HOOK(suffix, version)                                                                         \
    CG_HOOK(cuGraphNodeSetParams, suffix, version, (CUgraphNode node, CUgraphNodeParams * work), (node, work)) \
    {                                                                                                          \
        struct cg_span spans[2] = {{0}};                                                                       \
        prepare_node(work, spans);                                                                             \
        CUgraphNodeParams copy;                                                                                \
        work = with_proxy(work, &copy);                                                                        \
        RETURN_CHECKED("cuGraphNodeSetParams", spans, 2, NULL, false, real(node, work));                       \
    }

SET_NODE_HOOK(, 12020)
#if CUDA_VERSION >= 12030
ADD_NODE_HOOK(_v2, 12030)
ADD_NODE_HOOK(_v3, 13040)
SET_NODE_HOOK(_v2, 13040)
#endif

static CUresult node_set(CUresult result, CUgraphExec executable, CUgraphNode node, const CUgraphNodeParams *work,
                         const struct cg_span spans[2])
{
    if (result == CUDA_SUCCESS && work->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        CUDA_KERNEL_NODE_PARAMS kernel = kernel_of(work);
        cg_graph_set_kernel(executable, node, &kernel);
    } else if (result == CUDA_SUCCESS && work->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        cg_graph_set_child(executable, node, work->graph.graph);
    }
    return transfer_set(result, executable, node, spans);
}

CG_HOOK(cuGraphExecNodeSetParams, , 12020, (CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *work),
        (executable, node, work))
{
    struct cg_span spans[2] = {{0}};
    prepare_node(work, spans);
    CUgraphNodeParams copy;
    work = with_proxy(work, &copy);
    RETURN_CHECKED("cuGraphExecNodeSetParams", spans, 2, NULL, false,
                   node_set(real(executable, node, work), executable, node, work, spans));
}

#endif
