#include "libguard/core/calls/lent_twins.h"

#include "libguard/core/calls/kept_graphs.h"
#include "libguard/core/calls/passed_bounds.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"
#include "libguard/modules/twins.h"

/* Both attributes start with an int. A driver that doesn't know one has no such node. */
static bool has_attribute(CUgraphNode node, int attribute)
{
    CUkernelNodeAttrValue value = {0};
    return cg_core.driver->cuGraphKernelNodeGetAttribute(node, (CUkernelNodeAttrID)attribute, &value) == CUDA_SUCCESS &&
           value.cooperative;
}

/* A twin may fit fewer blocks on the device, and kernels may change an updatable node's pointers. */
static struct cg_captured_twin *offer_for(const struct cg_node *node)
{
    CUDA_KERNEL_NODE_PARAMS launch = {0};
    if (cg_core.driver->cuGraphKernelNodeGetParams(node->handle, &launch) != CUDA_SUCCESS || !launch.func ||
        !launch.kernelParams || has_attribute(node->handle, CU_LAUNCH_ATTRIBUTE_COOPERATIVE) ||
        has_attribute(node->handle, CG_DEVICE_UPDATABLE_KERNEL_NODE) || cg_is_twin(launch.func))
        return NULL;
    CUfunction function = cg_twin_of(launch.func);
    struct cg_captured_twin *twin =
        function ? cg_captured_twin_copy(&launch, node->kernel, node->kernel->parameter_count) : NULL;
    if (twin) {
        twin->own = launch.func;
        twin->node.func = function;
        twin->node.kern = NULL;
    }
    return twin;
}

static bool may_lend(const struct cg_graph_nodes *graph, CUgraph source)
{
    /* The source graph has to be kept, and one with allocations would keep their addresses. */
    CG_VECTOR_EACH (node, &graph->nodes)
        if (cg_node_manages_memory(node))
            return false;
    CG_LOCK_BLOCK();
    /* Loading a twin waits for the kernels that are running. */
    for (const struct cg_context *context = cg_contexts; context; context = context->next)
        if (cg_context_may_wait_for_host(context))
            return false;
    return cg_graph_may_be_kept(source);
}

void cg_twins_offer(struct cg_graph_nodes *graph, CUgraph source)
{
    if (!may_lend(graph, source))
        return;
    CG_VECTOR_EACH (node, &graph->nodes)
        if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_fixed && !node->twin && node->kernel &&
            node->kernel->twin)
            node->twin = offer_for(node);
}

/* NULL unless it is a live buffer whose free we will see, and has no pieces. */
static struct cg_block *plain_buffer_at(uint64_t pointer)
{
    struct cg_block *block = cg_allocation_at(pointer);
    return block && !block->died && cg_kind_is_ours(block->kind) && !block->pool.framework_owned &&
                   !block->pool.has_had_pieces && !block->pool.replayed
               ? block
               : NULL;
}

static struct cg_passed_root root_for(const struct cg_block *block)
{
    return (struct cg_passed_root){{cg_block_data(block), cg_block_end(block)}, {CG_PASSED_BUFFER, block->serial}};
}

static bool fill(const struct cg_node *node)
{
    for (size_t index = 0; index < node->kernel->twin->root_count; index++) {
        uint64_t pointer = cg_root_pointer(node->kernel, node->twin->parameters, index);
        struct cg_block *block = plain_buffer_at(pointer);
        if (!block && pointer)
            return false;
        if (block) {
            block->is_in_graph = true;
            cg_passed_roots(node->kernel, node->twin->parameters)[index] = root_for(block);
        }
    }
    cg_fill_limits(node->kernel, node->twin->parameters);
    return true;
}

static void drop(struct cg_node *node)
{
    free(node->twin);
    node->twin = NULL;
}

void cg_twin_lend(CUgraphExec executable, struct cg_node *node)
{
    if (!fill(node) ||
        cg_core.driver->cuGraphExecKernelNodeSetParams(executable, node->handle, &node->twin->node) != CUDA_SUCCESS)
        drop(node);
}

bool cg_twin_is_lent(const struct cg_node *node)
{
    return node->twin && node->twin->own;
}

bool cg_lent_twin_is_current(const struct cg_node *node)
{
    for (size_t index = 0; index < node->kernel->twin->root_count; index++) {
        uint64_t pointer = cg_root_pointer(node->kernel, node->twin->parameters, index);
        const struct cg_block *block = plain_buffer_at(pointer);
        struct cg_passed_root now = block ? root_for(block) : (struct cg_passed_root){0};
        if (memcmp(&now, &cg_passed_roots(node->kernel, node->twin->parameters)[index], sizeof now) != 0)
            return false;
    }
    return true;
}

void cg_twin_take_back(CUgraphExec executable, struct cg_node *node)
{
    node->twin->node.func = node->twin->own;
    cg_core.driver->cuGraphExecKernelNodeSetParams(executable, node->handle, &node->twin->node);
    drop(node);
}
