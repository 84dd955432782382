#include "libguard/core/calls/graph.h"

#include "libguard/core/calls/graph_nodes.h"
#include "libguard/core/calls/kept_graphs.h"
#include "libguard/core/calls/launch.h"
#include "libguard/core/calls/lent_twins.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/graph_memory.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

#include <string.h>

struct given_pointer {
    uint64_t address;
    struct cg_use use;
};

struct executable {
    struct cg_graph_nodes graph;
    CUgraph source;             /* if we keep it, and else NULL */
    struct cg_map node_numbers; /* index + 1, by handle; made when the program first changes a node */
    cg_stack_id stack;
    bool manages_memory;
    CG_VECTOR(struct given_pointer) pointers; /* the few that matter to the order of frees, as of `checked_at` */
    cg_tick checked_at; /* when its pointers were last compared with the registry; 0 if they have changed since */
};

static struct cg_map executables;

static void bind_kernel(struct cg_kernel_args *args, CUcontext handle, struct cg_captured_twin *twin)
{
    struct cg_context *context = handle ? cg_context_of(handle) : cg_context_current();
    args->checked = context && cg_kernel_bind(context, args->kernel);
    args->has_segment = args->checked && cg_has_segment(args, twin ? twin->parameters : NULL);
}

static struct cg_kernel_args *args_of(const struct cg_graph_nodes *graph, const struct cg_node *node)
{
    return &graph->kernels->all.items[node->args];
}

static void bind_nodes(const struct cg_graph_nodes *graph)
{
    CG_VECTOR_EACH (node, &graph->nodes) {
        if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
            cg_kernel_args_recall_capture(args_of(graph, node));
            bind_kernel(args_of(graph, node), node->context, node->twin);
        }
    }
}

/* The program goes on naming nodes by the handles of the graph that it first instantiated. */
static void copy_node(struct executable *executable, struct cg_node *node, const struct cg_graph_nodes *graph,
                      struct cg_node *source)
{
    if (node->type != source->type)
        return;
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        node->kernel = source->kernel;
        free(node->twin);
        node->twin = source->twin;
        source->twin = NULL;
        *args_of(&executable->graph, node) = *args_of(graph, source);
        args_of(&executable->graph, node)->kernel = node->disabled ? NULL : node->kernel;
    } else {
        node->spans[0] = source->spans[0];
        node->spans[1] = source->spans[1];
    }
    executable->checked_at = 0;
}

static void let_source_go(struct executable *executable)
{
    CUgraph source = cg_graph_let_go(executable->source);
    if (source)
        cg_core.driver->cuGraphDestroy(source);
    executable->source = NULL;
}

/* Whether we may yet have to change one of its nodes. */
static bool needs_source(const struct executable *executable)
{
    CG_VECTOR_EACH (node, &executable->graph.nodes)
        if (node->twin && cg_captured_twin_is_mortal(node->twin, node->kernel))
            return true;
    return false;
}

static void forget(CUgraphExec handle)
{
    struct executable *executable = cg_map_remove(&executables, (uintptr_t)handle);
    if (!executable)
        return;
    /* The driver may reuse the addresses that the graph has freed. What the graph left allocated lives on. */
    CG_VECTOR_EACH (node, &executable->graph.nodes) {
        struct cg_block *block =
            node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? cg_allocation_at(node->spans[0].address) : NULL;
        if (block && block->kind == CG_BLOCK_GRAPH && block->died)
            cg_block_retire(block);
    }
    let_source_go(executable);
    cg_graph_nodes_free(&executable->graph);
    cg_map_free(&executable->node_numbers);
    cg_vector_free(&executable->pointers);
    free(executable);
}

static void adopt(CUgraphExec handle, struct cg_graph_nodes *graph, CUgraph source, cg_stack_id stack)
{
    struct executable *executable = calloc(1, sizeof *executable);
    if (!executable || !cg_map_put(&executables, (uintptr_t)handle, executable)) {
        free(executable);
        return;
    }
    executable->graph = *graph;
    executable->stack = stack;
    *graph = (struct cg_graph_nodes){0};
    CG_VECTOR_EACH (node, &executable->graph.nodes) {
        executable->manages_memory |= cg_node_manages_memory(node);
        if (cg_twin_is_lent(node))
            cg_twin_lend(handle, node);
    }
    if (source && cg_graph_may_be_kept(source) && needs_source(executable) && cg_graph_keep(source))
        executable->source = source;
}

static bool has_same_shape(const struct cg_node *nodes, size_t count, const struct cg_graph_nodes *graph)
{
    bool is_same = count == graph->nodes.count;
    for (size_t index = 0; is_same && index < count; index++)
        is_same = nodes[index].type == graph->nodes.items[index].type;
    return is_same;
}

/* Kernels launch it, which we don't see. So each of its kernels that has no checks is counted once now. */
static void count_unchecked_kernels(const struct cg_graph_nodes *graph)
{
    CG_VECTOR_EACH (args, &graph->kernels->all)
        if (!args->checked)
            cg_coverage_count_launch(args);
}

void cg_graph_instantiated(CUgraphExec handle, CUgraph source, bool is_for_device)
{
    struct cg_graph_nodes graph;
    bool is_read = cg_graph_read(source, &graph);
    if (is_read && !is_for_device)
        cg_twins_offer(&graph, source);
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    forget(handle);
    if (is_read) {
        bind_nodes(&graph);
        if (is_for_device)
            count_unchecked_kernels(&graph);
        adopt(handle, &graph, source, stack);
    }
    cg_graph_nodes_free(&graph);
}

void cg_graph_updated(CUgraphExec handle, CUgraph source)
{
    struct cg_graph_nodes graph;
    bool is_read = cg_graph_read(source, &graph);
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct executable *known = cg_map_get(&executables, (uintptr_t)handle);
    if (is_read)
        bind_nodes(&graph);
    if (is_read && known && has_same_shape(known->graph.nodes.items, known->graph.nodes.count, &graph)) {
        for (size_t index = 0; index < graph.nodes.count; index++)
            copy_node(known, &known->graph.nodes.items[index], &graph, &graph.nodes.items[index]);
        /* The old source may hold the last references to user objects, which the update has released. */
        if (!needs_source(known))
            let_source_go(known);
    } else {
        forget(handle);
        if (is_read)
            adopt(handle, &graph, NULL, stack);
    }
    cg_graph_nodes_free(&graph);
}

void cg_graph_destroyed(CUgraphExec handle)
{
    CG_LOCK_BLOCK();
    forget(handle);
}

void cg_graph_node_destroyed(CUgraphNode handle)
{
    CG_LOCK_BLOCK();
    size_t cursor = 0;
    for (const struct cg_map_entry *entry; (entry = cg_map_next(&executables, &cursor));) {
        struct executable *executable = entry->value;
        for (size_t index = 0; executable->source && index < executable->graph.nodes.count; index++) {
            struct cg_node *node = &executable->graph.nodes.items[index];
            node->is_fixed |= node->handle == handle;
            if (node->is_fixed && cg_twin_is_lent(node))
                cg_twin_take_back((CUgraphExec)(uintptr_t)entry->key, node);
        }
    }
}

void cg_graph_becomes_child(CUgraph child)
{
    CG_LOCK_BLOCK();
    size_t cursor = 0;
    for (const struct cg_map_entry *entry; (entry = cg_map_next(&executables, &cursor));) {
        struct executable *executable = entry->value;
        if (!child || executable->source != child)
            continue;
        CG_VECTOR_EACH (node, &executable->graph.nodes)
            if (cg_twin_is_lent(node))
                cg_twin_take_back((CUgraphExec)(uintptr_t)entry->key, node);
        if (!needs_source(executable))
            let_source_go(executable);
    }
}

/* Finds a node that the program is about to change. NULL if we don't know it. */
static struct cg_node *find_node(struct executable *executable, CUgraphNode handle)
{
    if (!executable)
        return NULL;
    executable->checked_at = 0;
    struct cg_node *nodes = executable->graph.nodes.items;
    for (size_t index = executable->node_numbers.count; index < executable->graph.nodes.count; index++)
        if (!cg_map_put(&executable->node_numbers, (uintptr_t)nodes[index].handle, (void *)(index + 1)))
            break;
    size_t number = (uintptr_t)cg_map_get(&executable->node_numbers, (uintptr_t)handle);
    return number ? &nodes[number - 1] : NULL;
}

void cg_graph_set_kernel(CUgraphExec handle, CUgraphNode node_handle, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    struct cg_kernel_args args;
    cg_kernel_node_read(kernel, &args);
    args.stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct executable *executable = cg_map_get(&executables, (uintptr_t)handle);
    struct cg_node *node = find_node(executable, node_handle);
    bind_kernel(&args, kernel->ctx, NULL);
    if (node && node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        node->kernel = args.kernel;
        free(node->twin);
        node->twin = NULL;
        args.kernel = node->disabled ? NULL : node->kernel;
        *args_of(&executable->graph, node) = args;
    }
}

static bool is_transfer(const struct cg_node *node)
{
    return node->type == CU_GRAPH_NODE_TYPE_MEMCPY || node->type == CU_GRAPH_NODE_TYPE_MEMSET ||
           node->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
}

void cg_graph_set_transfer(CUgraphExec handle, CUgraphNode node_handle, const struct cg_span spans[2])
{
    CG_LOCK_BLOCK();
    struct executable *executable = cg_map_get(&executables, (uintptr_t)handle);
    const struct cg_node *last = find_node(executable, node_handle);
    /* A batch of memory operations is several of our nodes, and its handle finds the last. */
    for (size_t end = last && is_transfer(last) ? (size_t)(last - executable->graph.nodes.items) + 1 : 0;
         end && executable->graph.nodes.items[end - 1].handle == node_handle; end--)
        memcpy(executable->graph.nodes.items[end - 1].spans, spans, sizeof last->spans);
}

void cg_graph_set_child(CUgraphExec handle, CUgraphNode node_handle, CUgraph child)
{
    struct cg_graph_nodes graph;
    bool is_read = cg_graph_read(child, &graph);
    CG_LOCK_BLOCK();
    struct executable *executable = cg_map_get(&executables, (uintptr_t)handle);
    struct cg_node *node = find_node(executable, node_handle);
    if (is_read)
        bind_nodes(&graph);
    if (is_read && node && has_same_shape(node + 1, node->descendants, &graph))
        for (size_t index = 0; index < graph.nodes.count; index++)
            copy_node(executable, node + 1 + index, &graph, &graph.nodes.items[index]);
    else
        forget(handle);
    cg_graph_nodes_free(&graph);
}

void cg_graph_set_enabled(CUgraphExec handle, CUgraphNode node_handle, bool enabled)
{
    CG_LOCK_BLOCK();
    struct executable *executable = cg_map_get(&executables, (uintptr_t)handle);
    struct cg_node *node = find_node(executable, node_handle);
    if (node)
        node->disabled = !enabled;
    if (node && node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        args_of(&executable->graph, node)->kernel = enabled ? node->kernel : NULL;
}

static void allocate_for_launch(const struct executable *executable, struct cg_stream *stream)
{
    CG_VECTOR_EACH (node, &executable->graph.nodes)
        if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            cg_graph_memory_allocate(node->spans[0], stream, executable->stack);
}

static void free_after_launch(const struct executable *executable, struct cg_stream *stream, cg_stack_id stack)
{
    CG_VECTOR_EACH (node, &executable->graph.nodes)
        if (cg_node_manages_memory(node))
            cg_graph_memory_count(node->spans[0].address, node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? 1 : -1);
    CG_VECTOR_EACH (node, &executable->graph.nodes)
        if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
            cg_graph_memory_free(node->spans[0].address, stream, stack);
}

static void note_use(struct executable *executable, uint64_t address, struct cg_use use)
{
    if (cg_order_note_use(address, &use) &&
        !cg_vector_push(&executable->pointers, (struct given_pointer){address, use}))
        executable->checked_at = 0;
}

static void check_node(struct executable *executable, const struct cg_node *node, const struct cg_launch *launch)
{
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && node->kernel) {
        const struct cg_kernel_args *args = args_of(&executable->graph, node);
        for (size_t index = 0; index < args->pointer_count; index++)
            note_use(executable, args->pointers[index], cg_launch_use(launch, args, index));
        cg_launch_check_arguments(launch, args, !node->is_conditional);
    }
    for (size_t side = 0; is_transfer(node) && side < 2; side++) {
        if (node->spans[side].size)
            note_use(executable, node->spans[side].address,
                     (struct cg_use){launch->stream, launch->tick, NULL, launch->args.stack, !node->is_conditional});
        cg_span_check("cuGraphLaunch", node->spans[side], launch->args.stack, !node->is_conditional);
    }
}

/* A graph may have thousands of nodes, so they are gone through only after a change to them, or a free. */
static void check_pointers(CUgraphExec handle, struct executable *executable, const struct cg_launch *launch)
{
    if (executable->checked_at && cg_core.last_free <= executable->checked_at) {
        CG_VECTOR_EACH (given, &executable->pointers)
            cg_order_note_use(given->address, &(struct cg_use){launch->stream, launch->tick, given->use.kernel,
                                                               launch->args.stack, given->use.certain});
        return;
    }
    executable->checked_at = cg_core.tick;
    executable->pointers.count = 0;
    CG_VECTOR_EACH (node, &executable->graph.nodes) {
        if (node->disabled)
            continue;
        check_node(executable, node, launch);
        if (cg_twin_is_lent(node) && executable->source && !cg_lent_twin_is_current(node))
            cg_twin_take_back(handle, node);
        else if (node->twin && !cg_twin_is_lent(node))
            cg_captured_twin_renew(node->twin, args_of(&executable->graph, node), launch, handle,
                                   executable->source && !node->is_fixed ? node->handle : NULL);
    }
}

CUresult cg_graph_launch(CUgraphExec handle, CUstream stream_handle, PFN_cuGraphLaunch_v10000 real)
{
    static struct cg_graph_kernels no_kernels = {.references = 1, .may_have_more = true, .has_unknown_kernels = true};
    cg_stack_id stack = cg_stack_capture();
    cg_lock();
    struct executable *executable = cg_map_get(&executables, (uintptr_t)handle);
    struct cg_stream *stream = cg_stream_of(stream_handle);
    struct cg_launch *launch = NULL;
    bool manages_memory = executable && executable->manages_memory;
    if (stream && !cg_stream_is_capturing(stream)) {
        if (manages_memory)
            allocate_for_launch(executable, stream);
        launch = cg_launch_open(stream, executable ? executable->graph.kernels : &no_kernels, CG_NEEDS_GUARDS);
        launch->args.stack = stack;
        if (launch->graph->may_have_more) {
            cg_order_note_signal(stream);
            cg_order_note_opaque_wait(stream);
        }
        if (executable)
            check_pointers(handle, executable, launch);
    }
    cg_unlock();

    CUresult result = cg_launch_end(launch, real(handle, stream_handle));
    if (launch && manages_memory && result == CUDA_SUCCESS) {
        cg_lock();
        executable = cg_map_get(&executables, (uintptr_t)handle);
        if (executable)
            free_after_launch(executable, stream, stack);
        cg_unlock();
    }
    return result;
}
