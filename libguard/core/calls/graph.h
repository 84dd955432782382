/* Executable graphs: which kernels they launch, and which memory they copy, allocate and free. These take the lock. */
#pragma once

#include "libguard/core/calls/copies.h"
#include "libguard/core/state/launch_log.h"

/* With `is_for_device`, kernels may launch it. */
void cg_graph_instantiated(CUgraphExec handle, CUgraph source, bool is_for_device);
/* Call this after an update from another graph of the same shape. */
void cg_graph_updated(CUgraphExec handle, CUgraph source);
void cg_graph_destroyed(CUgraphExec handle);
void cg_graph_node_destroyed(CUgraphNode handle);
/* Call this before a call that may move the graph into a node, which would then own it. */
void cg_graph_becomes_child(CUgraph child);

void cg_graph_set_kernel(CUgraphExec handle, CUgraphNode node_handle, const CUDA_KERNEL_NODE_PARAMS *kernel);
void cg_graph_set_transfer(CUgraphExec handle, CUgraphNode node_handle, const struct cg_span spans[2]);
void cg_graph_set_child(CUgraphExec handle, CUgraphNode node_handle, CUgraph child);
void cg_graph_set_enabled(CUgraphExec handle, CUgraphNode node_handle, bool enabled);

CUresult cg_graph_launch(CUgraphExec handle, CUstream stream_handle, PFN_cuGraphLaunch_v10000 real);
