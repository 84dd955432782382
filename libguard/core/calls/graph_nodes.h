/* Reads a graph back from the driver, as a flat list of the nodes that matter to us. Call without the lock. */
#pragma once

#include "libguard/core/calls/captured_twins.h"
#include "libguard/core/calls/copies.h"
#include "libguard/core/state/launch_log.h"

struct cg_node {
    CUgraphNode handle;
    CUgraphNodeType type;
    bool disabled;
    bool is_conditional;           /* it is in the body of a conditional node, so a launch may not run it */
    bool is_fixed;                 /* we can't change it: it is in another node's graph, or has been destroyed */
    size_t descendants;            /* of a child graph: how many of the nodes that follow are its own */
    struct cg_captured_twin *twin; /* or NULL */
    union {
        struct {
            size_t args; /* index into the graph's kernels */
            struct cg_kernel *kernel;
            CUcontext context;
        };
        struct cg_span spans[2]; /* of a copy or fill; any other node has its range in the first */
    };
};

static inline bool cg_node_manages_memory(const struct cg_node *node)
{
    return node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || node->type == CU_GRAPH_NODE_TYPE_MEM_FREE;
}

struct cg_graph_nodes {
    CG_VECTOR(struct cg_node) nodes;
    struct cg_graph_kernels *kernels;
    unsigned depth, condition_depth; /* while it is being read */
};

/* The driver names a conditional node's bodies only when it makes the node, so they are remembered from then. */
void cg_conditional_node_added(CUgraphNode node, const CUgraph *bodies, unsigned count);
/* False when out of memory. Either way the result needs cg_graph_nodes_free. */
bool cg_graph_read(CUgraph graph, struct cg_graph_nodes *result);
void cg_kernel_node_read(const CUDA_KERNEL_NODE_PARAMS *kernel, struct cg_kernel_args *args);
/* Needs the lock, unless no launch has seen it. */
void cg_graph_nodes_free(struct cg_graph_nodes *graph);
