/* Executable graphs: which kernels they launch, and which memory they copy, allocate and free. These take the lock. */
#pragma once

#include "libguard/core/copies.h"
#include "libguard/core/launch_log.h"

/* Also after an update from another graph of the same shape. */
void cg_graph_instantiated(CUgraphExec executable, CUgraph graph);
void cg_graph_destroyed(CUgraphExec executable);
/* The graph may be the body of a conditional node, which can't be read back. */
void cg_graph_kernel_added(const CUDA_KERNEL_NODE_PARAMS *kernel);

void cg_graph_set_kernel(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *kernel);
void cg_graph_set_transfer(CUgraphExec executable, CUgraphNode node, const struct cg_span spans[2]);
void cg_graph_set_child(CUgraphExec executable, CUgraphNode node, CUgraph child);
void cg_graph_set_enabled(CUgraphExec executable, CUgraphNode node, bool enabled);

CUresult cg_graph_launch(CUgraphExec executable, CUstream stream, PFN_cuGraphLaunch_v10000 real);
