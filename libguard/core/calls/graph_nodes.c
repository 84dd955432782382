#include "libguard/core/calls/graph_nodes.h"

#include "libguard/core/calls/kept_graphs.h"
#include "libguard/core/calls/launch.h"
#include "libguard/core/state/core.h"

#include <string.h>

#define CONDITIONAL_NODE 13 /* older headers don't name it */

/* By the node's handle: an array that ends with NULL. An entry lasts until the driver gives that handle to another. */
static struct cg_map bodies_of_nodes;

void cg_conditional_node_added(CUgraphNode node, const CUgraph *bodies, unsigned count)
{
    for (unsigned index = 0; index < count; index++)
        cg_graph_note_owned_by_node(bodies[index]);
    CUgraph *kept = calloc(count + 1ULL, sizeof(CUgraph));
    CG_LOCK_BLOCK();
    free(cg_map_remove(&bodies_of_nodes, (uintptr_t)node));
    if (kept && !cg_map_put(&bodies_of_nodes, (uintptr_t)node, memcpy(kept, bodies, count * sizeof(CUgraph))))
        free(kept);
}

void cg_kernel_node_read(const CUDA_KERNEL_NODE_PARAMS *kernel, struct cg_kernel_args *args)
{
    cg_kernel_args_read(args, cg_kernel_of(kernel->func ? kernel->func : (CUfunction)kernel->kern),
                        kernel->kernelParams, kernel->extra);
    args->shape = (struct cg_launch_shape){{kernel->gridDimX, kernel->gridDimY, kernel->gridDimZ},
                                           {kernel->blockDimX, kernel->blockDimY, kernel->blockDimZ}};
}

static bool read_kernel(struct cg_graph_nodes *graph, struct cg_node *node)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    struct cg_kernel_args args = {0};
    if (cg_core.driver->cuGraphKernelNodeGetParams(node->handle, &kernel) == CUDA_SUCCESS)
        cg_kernel_node_read(&kernel, &args);
    node->args = graph->kernels->all.count;
    node->kernel = args.kernel;
    node->context = kernel.ctx;
    node->twin = cg_captured_twin_read(&kernel, args.kernel);
    bool is_added = cg_vector_push(&graph->kernels->all, args) && cg_vector_push(&graph->nodes, *node);
    if (!is_added)
        free(node->twin);
    return is_added;
}

static void read_memory_node(struct cg_node *node)
{
    const struct cg_driver *driver = cg_core.driver;
    CUDA_MEMCPY3D copy;
    CUDA_MEMSET_NODE_PARAMS fill;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation;
    CUdeviceptr freed;
    if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY && !driver->cuGraphMemcpyNodeGetParams(node->handle, &copy))
        cg_spans_of_copy(&copy, node->spans);
    else if (node->type == CU_GRAPH_NODE_TYPE_MEMSET && !driver->cuGraphMemsetNodeGetParams(node->handle, &fill))
        node->spans[0] = cg_span_of_fill(&fill);
    else if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
             !driver->cuGraphMemAllocNodeGetParams(node->handle, &allocation))
        node->spans[0] = (struct cg_span){.address = allocation.dptr, .size = allocation.bytesize};
    else if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE && !driver->cuGraphMemFreeNodeGetParams(node->handle, &freed))
        node->spans[0] = (struct cg_span){.address = freed};
}

/* Each operation becomes a node of its own, under the same handle. */
static bool read_memory_operations(struct cg_graph_nodes *graph, struct cg_node node)
{
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {0};
    graph->kernels->may_have_more = true;
    cg_core.driver->cuGraphBatchMemOpNodeGetParams(node.handle, &batch);
    for (unsigned index = 0; index < batch.count; index++) {
        node.spans[0] = cg_span_of_memory_operation(&batch.paramArray[index]);
        if (!cg_vector_push(&graph->nodes, node))
            return false;
    }
    return true;
}

static bool read_nodes(CUgraph source, struct cg_graph_nodes *graph);

// NOLINTNEXTLINE(misc-no-recursion)
static bool read_bodies(CUgraphNode handle, struct cg_graph_nodes *graph)
{
    cg_lock();
    const CUgraph *body = cg_map_get(&bodies_of_nodes, (uintptr_t)handle);
    cg_unlock();
    bool is_read = true;
    graph->kernels->may_have_more = true;
    graph->kernels->has_unknown_kernels |= !body;
    graph->condition_depth++;
    for (; is_read && body && *body; body++)
        is_read = read_nodes(*body, graph);
    graph->condition_depth--;
    return is_read;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the program's own child graphs
static bool read_node(CUgraphNode handle, struct cg_graph_nodes *graph)
{
    struct cg_node node = {.handle = handle, .type = CU_GRAPH_NODE_TYPE_HOST, .spans = {{0}, {0}}};
    node.is_conditional = graph->condition_depth > 0;
    node.is_fixed = graph->depth > 1;
    cg_core.driver->cuGraphNodeGetType(handle, &node.type);
    size_t index = graph->nodes.count;
    CUgraph child;
    switch ((int)node.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return read_kernel(graph, &node);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        read_memory_node(&node);
        return cg_vector_push(&graph->nodes, node);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        if (!cg_vector_push(&graph->nodes, node) ||
            (!cg_core.driver->cuGraphChildGraphNodeGetGraph(handle, &child) && !read_nodes(child, graph)))
            return false;
        graph->nodes.items[index].descendants = graph->nodes.count - index - 1;
        return true;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return read_memory_operations(graph, node);
    case CONDITIONAL_NODE:
        return read_bodies(handle, graph);
    default:
        graph->kernels->may_have_more |= node.type != CU_GRAPH_NODE_TYPE_EMPTY;
        return true;
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool read_nodes(CUgraph source, struct cg_graph_nodes *graph)
{
    size_t count = 0;
    if (cg_core.driver->cuGraphGetNodes(source, NULL, &count) != CUDA_SUCCESS || !count)
        return true;
    CUgraphNode *handles = calloc(count, sizeof(CUgraphNode));
    bool is_read = handles && cg_core.driver->cuGraphGetNodes(source, handles, &count) == CUDA_SUCCESS;
    graph->depth++;
    for (size_t index = 0; is_read && index < count; index++)
        is_read = read_node(handles[index], graph);
    graph->depth--;
    free(handles);
    return is_read;
}

bool cg_graph_read(CUgraph graph, struct cg_graph_nodes *result)
{
    *result = (struct cg_graph_nodes){.kernels = calloc(1, sizeof *result->kernels)};
    if (!result->kernels)
        return false;
    result->kernels->references = 1;
    return read_nodes(graph, result);
}

void cg_graph_nodes_free(struct cg_graph_nodes *graph)
{
    CG_VECTOR_EACH (node, &graph->nodes)
        free(node->twin);
    cg_vector_free(&graph->nodes);
    cg_graph_kernels_release(graph->kernels);
    graph->kernels = NULL;
}
