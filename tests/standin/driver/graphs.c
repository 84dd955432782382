/* Graphs. They keep no edges: nodes run in the order in which they were added, which respects every dependency. */
#include "tests/standin/driver/modules.h"

#include <string.h>

struct CUgraph_st {
    CG_VECTOR(CUgraphNode) nodes;
};

struct CUgraphNode_st {
    struct work work;
    CUgraphNode origin; /* the node that this one was cloned from */
    bool disabled, is_destroyed;
    void **arguments; /* what cuGraphKernelNodeGetParams last gave out */
};

struct CUgraphExec_st {
    CUgraph graph;
};

static CUgraph clone_graph(CUgraph graph);

CUgraph graph_new(void)
{
    return handle_new(HANDLE_GRAPH, sizeof(struct CUgraph_st));
}

CUgraphNode graph_add(CUgraph graph, struct work work)
{
    CUgraphNode node = handle_new(HANDLE_NODE, sizeof *node);
    node->work = work;
    MUST(cg_vector_push(&graph->nodes, node));
    return node;
}

static void set_work(CUgraphNode node, struct work work)
{
    if (node->work.kind == WORK_CHILD_GRAPH)
        graph_free(node->work.child);
    free(node->work.bytes);
    free(node->arguments);
    node->arguments = NULL;
    node->work = work;
}

void graph_free(CUgraph graph)
{
    CG_VECTOR_EACH (node, &graph->nodes) {
        set_work(*node, (struct work){0});
        handle_free(*node);
    }
    cg_vector_free(&graph->nodes);
    handle_free(graph);
}

static struct work clone_work(struct work work)
{
    if (work.bytes)
        work.bytes = copy_bytes(work.bytes, work.byte_count);
    if (work.kind == WORK_CHILD_GRAPH)
        work.child = clone_graph(work.child);
    return work;
}

static CUgraph clone_graph(CUgraph graph)
{
    CUgraph clone = graph_new();
    CG_VECTOR_EACH (node, &graph->nodes)
        graph_add(clone, clone_work((*node)->work))->origin = *node;
    return clone;
}

/* The address is the node's for good; the memory can be touched from when the node runs until it is freed. */
CUresult graph_allocation(struct work *work, uint64_t size, int device)
{
    TRY(device_check(device));
    const struct block *block = block_new(BLOCK_GRAPH, size, device, NULL);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pages_allow(block->address, size, 0);
    *work = (struct work){.kind = WORK_ALLOCATE, .memory = {block->address, size, device}};
    return CUDA_SUCCESS;
}

CUresult graph_release(struct work *work, uint64_t address)
{
    const struct block *block = block_at(address);
    if (!block || block->kind != BLOCK_GRAPH || block->address != address)
        return CUDA_ERROR_INVALID_VALUE;
    *work = (struct work){.kind = WORK_FREE, .memory = {address, block->size, block->device}};
    return CUDA_SUCCESS;
}

static CUresult make_kernel(struct work *work, const CUDA_KERNEL_NODE_PARAMS *from)
{
    struct launch launch = {from->func ? from->func : (CUfunction)from->kern,
                            {from->gridDimX, from->gridDimY, from->gridDimZ},
                            {from->blockDimX, from->blockDimY, from->blockDimZ},
                            from->sharedMemBytes};
    TRY(context_check(current_context()));
    return kernel_work(work, current_context(), launch, from->kernelParams, from->extra);
}

static CUresult make_old_kernel(struct work *work, const CUDA_KERNEL_NODE_PARAMS_v1 *from)
{
    CUDA_KERNEL_NODE_PARAMS parameters = {0};
    return make_kernel(work, memcpy(&parameters, from, sizeof *from));
}

static CUresult make_copy(struct work *work, const CUDA_MEMCPY3D *copy)
{
    *work = (struct work){.kind = WORK_COPY, .copy = *copy};
    return copy_check(copy);
}

static CUresult make_fill(struct work *work, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    *work = (struct work){.kind = WORK_FILL, .fill = *fill};
    return fill->width && fill->height ? fill_check(fill) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult make_host(struct work *work, const CUDA_HOST_NODE_PARAMS *host)
{
    *work = (struct work){.kind = WORK_HOST_FUNCTION, .host = {host->fn, .data = host->userData}};
    return CUDA_SUCCESS;
}

static CUresult make_child(struct work *work, CUgraph child)
{
    TRY(handle_require(HANDLE_GRAPH, child));
    *work = (struct work){.kind = WORK_CHILD_GRAPH, .child = clone_graph(child)};
    return CUDA_SUCCESS;
}

static CUresult make_allocation(struct work *work, CUDA_MEM_ALLOC_NODE_PARAMS *allocation)
{
    TRY(graph_allocation(work, allocation->bytesize, allocation->poolProps.location.id));
    allocation->dptr = work->memory.address;
    return CUDA_SUCCESS;
}

#define ADD_API(name, suffix, version, make, ...)                                                           \
    API(name, suffix, version, NEEDS_INIT, (CUgraphNode *)node, (CUgraph)graph, (const CUgraphNode *)after, \
        (size_t)count, __VA_ARGS__)                                                                         \
    {                                                                                                       \
        struct work work;                                                                                   \
        TRY(handle_require(HANDLE_GRAPH, graph));                                                           \
        TRY(make(&work, parameters));                                                                       \
        *node = graph_add(graph, work);                                                                     \
        return CUDA_SUCCESS;                                                                                \
    }

ADD_API(cuGraphAddKernelNode, , 10000, make_old_kernel, (const CUDA_KERNEL_NODE_PARAMS_v1 *)parameters)
ADD_API(cuGraphAddKernelNode, _v2, 12000, make_kernel, (const CUDA_KERNEL_NODE_PARAMS *)parameters)
ADD_API(cuGraphAddMemcpyNode, , 10000, make_copy, (const CUDA_MEMCPY3D *)parameters, (CUcontext)context)
ADD_API(cuGraphAddMemsetNode, , 10000, make_fill, (const CUDA_MEMSET_NODE_PARAMS *)parameters, (CUcontext)context)
ADD_API(cuGraphAddHostNode, , 10000, make_host, (const CUDA_HOST_NODE_PARAMS *)parameters)
ADD_API(cuGraphAddChildGraphNode, , 10000, make_child, (CUgraph)parameters)
ADD_API(cuGraphAddMemAllocNode, , 11040, make_allocation, (CUDA_MEM_ALLOC_NODE_PARAMS *)parameters)
ADD_API(cuGraphAddMemFreeNode, , 11040, graph_release, (CUdeviceptr)parameters)

static CUresult check_node(CUgraphNode node, enum work_kind kind)
{
    TRY(handle_require(HANDLE_NODE, node));
    return node->work.kind == kind ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Turns a node of the original graph into the executable's own. */
static CUresult find_clone(CUgraphExec executable, CUgraphNode *node)
{
    TRY(handle_require(HANDLE_EXECUTABLE, executable));
    TRY(handle_require(HANDLE_NODE, *node));
    CG_VECTOR_EACH (clone, &executable->graph->nodes) {
        if ((*clone)->origin == *node && !(*node)->is_destroyed) {
            *node = *clone;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

#define SET_API(name, suffix, version, kind, make, ...)                                             \
    API(name, suffix, version, NEEDS_INIT, (CUgraphExec)executable, (CUgraphNode)node, __VA_ARGS__) \
    {                                                                                               \
        struct work work;                                                                           \
        TRY(find_clone(executable, &node));                                                         \
        TRY(check_node(node, kind));                                                                \
        TRY(make(&work, parameters));                                                               \
        set_work(node, work);                                                                       \
        return CUDA_SUCCESS;                                                                        \
    }

SET_API(cuGraphExecKernelNodeSetParams, , 10010, WORK_KERNEL, make_old_kernel,
        (const CUDA_KERNEL_NODE_PARAMS_v1 *)parameters)
SET_API(cuGraphExecKernelNodeSetParams, _v2, 12000, WORK_KERNEL, make_kernel,
        (const CUDA_KERNEL_NODE_PARAMS *)parameters)
SET_API(cuGraphExecMemcpyNodeSetParams, , 10020, WORK_COPY, make_copy, (const CUDA_MEMCPY3D *)parameters,
        (CUcontext)context)
SET_API(cuGraphExecMemsetNodeSetParams, , 10020, WORK_FILL, make_fill, (const CUDA_MEMSET_NODE_PARAMS *)parameters,
        (CUcontext)context)
SET_API(cuGraphExecChildGraphNodeSetParams, , 11010, WORK_CHILD_GRAPH, make_child, (CUgraph)parameters)

API(cuGraphKernelNodeSetParams, _v2, 12000, NEEDS_INIT, (CUgraphNode)node, (const CUDA_KERNEL_NODE_PARAMS *)parameters)
{
    struct work work;
    TRY(check_node(node, WORK_KERNEL));
    TRY(make_kernel(&work, parameters));
    set_work(node, work);
    return CUDA_SUCCESS;
}

API(cuGraphKernelNodeGetParams, , 10000, NEEDS_INIT, (CUgraphNode)node, (CUDA_KERNEL_NODE_PARAMS_v1 *)parameters)
{
    TRY(check_node(node, WORK_KERNEL));
    const struct launch *launch = &node->work.launch;
    if (!node->arguments)
        node->arguments = argument_pointers(&node->work);
    *parameters = (CUDA_KERNEL_NODE_PARAMS_v1){
        launch->function, launch->grid[0],  launch->grid[1],     launch->grid[2], launch->block[0],
        launch->block[1], launch->block[2], launch->shared_size, node->arguments, NULL};
    return CUDA_SUCCESS;
}

API(cuGraphKernelNodeGetParams, _v2, 12000, NEEDS_INIT, (CUgraphNode)node, (CUDA_KERNEL_NODE_PARAMS *)parameters)
{
    return on_cuGraphKernelNodeGetParams_10000(node, memset(parameters, 0, sizeof *parameters));
}

/* Nodes keep no attributes here. */
API(cuGraphKernelNodeGetAttribute, , 11000, NEEDS_INIT, (CUgraphNode)node, (CUkernelNodeAttrID)attribute,
    (CUkernelNodeAttrValue *)value)
{
    (void)attribute;
    TRY(check_node(node, WORK_KERNEL));
    memset(value, 0, sizeof *value);
    return CUDA_SUCCESS;
}

#define GET_API(name, version, kind, Pointer, member)                    \
    API(name, , version, NEEDS_INIT, (CUgraphNode)node, (Pointer)answer) \
    {                                                                    \
        TRY(check_node(node, kind));                                     \
        *answer = node->work.member;                                     \
        return CUDA_SUCCESS;                                             \
    }

GET_API(cuGraphMemcpyNodeGetParams, 10000, WORK_COPY, CUDA_MEMCPY3D *, copy)
GET_API(cuGraphMemsetNodeGetParams, 10000, WORK_FILL, CUDA_MEMSET_NODE_PARAMS *, fill)
GET_API(cuGraphChildGraphNodeGetGraph, 10000, WORK_CHILD_GRAPH, CUgraph *, child)
GET_API(cuGraphMemFreeNodeGetParams, 11040, WORK_FREE, CUdeviceptr *, memory.address)

API(cuGraphMemAllocNodeGetParams, , 11040, NEEDS_INIT, (CUgraphNode)node, (CUDA_MEM_ALLOC_NODE_PARAMS *)parameters)
{
    TRY(check_node(node, WORK_ALLOCATE));
    *parameters = (CUDA_MEM_ALLOC_NODE_PARAMS){.bytesize = node->work.memory.size, .dptr = node->work.memory.address};
    parameters->poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    parameters->poolProps.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, node->work.memory.device};
    return CUDA_SUCCESS;
}

API(cuGraphNodeGetType, , 10000, NEEDS_INIT, (CUgraphNode)node, (CUgraphNodeType *)type)
{
    static const CUgraphNodeType types[] = {
        [WORK_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
        [WORK_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
        [WORK_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,
        [WORK_HOST_FUNCTION] = CU_GRAPH_NODE_TYPE_HOST,
        [WORK_WRITE_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        [WORK_WAIT_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        [WORK_ALLOCATE] = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        [WORK_FREE] = CU_GRAPH_NODE_TYPE_MEM_FREE,
        [WORK_CHILD_GRAPH] = CU_GRAPH_NODE_TYPE_GRAPH,
    };
    TRY(handle_require(HANDLE_NODE, node));
    *type = types[node->work.kind];
    return CUDA_SUCCESS;
}

API(cuGraphGetNodes, , 10000, NEEDS_INIT, (CUgraph)graph, (CUgraphNode *)nodes, (size_t *)count)
{
    TRY(handle_require(HANDLE_GRAPH, graph));
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i] : NULL;
    *count = nodes ? cg_min(*count, graph->nodes.count) : graph->nodes.count;
    return CUDA_SUCCESS;
}

API(cuGraphCreate, , 10000, NEEDS_INIT, (CUgraph *)graph, (unsigned)flags)
{
    *graph = graph_new();
    return CUDA_SUCCESS;
}

API(cuGraphClone, , 10000, NEEDS_INIT, (CUgraph *)clone, (CUgraph)graph)
{
    TRY(handle_require(HANDLE_GRAPH, graph));
    *clone = clone_graph(graph);
    return CUDA_SUCCESS;
}

API(cuGraphDestroy, , 10000, NEEDS_INIT, (CUgraph)graph)
{
    TRY(handle_require(HANDLE_GRAPH, graph));
    graph_free(graph);
    return CUDA_SUCCESS;
}

/* The node stays in its graph as an empty one, but executables no longer know its handle. */
API(cuGraphDestroyNode, , 10000, NEEDS_INIT, (CUgraphNode)node)
{
    TRY(handle_require(HANDLE_NODE, node));
    set_work(node, (struct work){0});
    node->is_destroyed = true;
    return CUDA_SUCCESS;
}

API(cuGraphInstantiateWithFlags, , 11040, NEEDS_CONTEXT, (CUgraphExec *)executable, (CUgraph)graph,
    (unsigned long long)flags)
{
    TRY(handle_require(HANDLE_GRAPH, graph));
    *executable = handle_new(HANDLE_EXECUTABLE, sizeof **executable);
    (*executable)->graph = clone_graph(graph);
    return CUDA_SUCCESS;
}

API(cuGraphInstantiate, _v2, 11000, NEEDS_CONTEXT, (CUgraphExec *)executable, (CUgraph)graph, (CUgraphNode *)failed,
    (char *)log, (size_t)log_size)
{
    return on_cuGraphInstantiateWithFlags_11040(executable, graph, 0);
}

STREAM_API(cuGraphInstantiateWithParams, , 12000, _ptsz, (CUgraphExec *)executable, (CUgraph)graph,
           (CUDA_GRAPH_INSTANTIATE_PARAMS *)parameters)
{
    parameters->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return on_cuGraphInstantiateWithFlags_11040(executable, graph, parameters->flags);
}

API(cuGraphExecUpdate, _v2, 12000, NEEDS_INIT, (CUgraphExec)executable, (CUgraph)graph,
    (CUgraphExecUpdateResultInfo *)outcome)
{
    TRY(handle_require(HANDLE_EXECUTABLE, executable));
    TRY(handle_require(HANDLE_GRAPH, graph));
    CUgraphNode *nodes = executable->graph->nodes.items;
    bool alike = graph->nodes.count == executable->graph->nodes.count;
    for (size_t i = 0; alike && i < graph->nodes.count; i++)
        alike = nodes[i]->work.kind == graph->nodes.items[i]->work.kind;
    for (size_t i = 0; alike && i < graph->nodes.count; i++)
        set_work(nodes[i], clone_work(graph->nodes.items[i]->work));
    *outcome = (CUgraphExecUpdateResultInfo){.result = alike ? CU_GRAPH_EXEC_UPDATE_SUCCESS
                                                             : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    return alike ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}

API(cuGraphNodeSetEnabled, , 11060, NEEDS_INIT, (CUgraphExec)executable, (CUgraphNode)node, (unsigned)enabled)
{
    TRY(find_clone(executable, &node));
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

API(cuGraphExecDestroy, , 10000, NEEDS_INIT, (CUgraphExec)executable)
{
    TRY(handle_require(HANDLE_EXECUTABLE, executable));
    graph_free(executable->graph);
    handle_free(executable);
    return CUDA_SUCCESS;
}

static void enqueue_graph(CUgraph graph, CUstream stream)
{
    CG_VECTOR_EACH (node, &graph->nodes) {
        if ((*node)->work.kind == WORK_CHILD_GRAPH)
            enqueue_graph((*node)->work.child, stream);
        else if (!(*node)->disabled)
            stream_enqueue(stream, clone_work((*node)->work), (struct mark){0});
    }
}

STREAM_API(cuGraphLaunch, , 10000, _ptsz, (CUgraphExec)executable, (CUstream)stream)
{
    TRY(stream_resolve(&stream));
    TRY(handle_require(HANDLE_EXECUTABLE, executable));
    TRY(stream->capture ? capture_refuse_wait(stream) : capture_refuse_legacy_use(stream));
    enqueue_graph(executable->graph, stream);
    return CUDA_SUCCESS;
}
