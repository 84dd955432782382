/* Executable graphs: which kernels they launch, and which memory they copy, allocate and free. These take the lock. */
#pragma once

#include "libguard/core/calls/copies.h"
#include "libguard/core/state/launch_log.h"

/* Call this after an instantiation, and after an update from another graph of the same shape. */
void cg_graph_instantiated(CUgraphExec handle, CUgraph source);
/* Kernels may launch it, which we don't see. So each of its kernels that has no checks is counted once now. */
void cg_graph_is_for_device(CUgraphExec handle);
void cg_graph_destroyed(CUgraphExec handle);
void cg_graph_node_destroyed(CUgraphNode handle);

void cg_graph_set_kernel(CUgraphExec handle, CUgraphNode node_handle, const CUDA_KERNEL_NODE_PARAMS *kernel);
void cg_graph_set_transfer(CUgraphExec handle, CUgraphNode node_handle, const struct cg_span spans[2]);
void cg_graph_set_child(CUgraphExec handle, CUgraphNode node_handle, CUgraph child);
void cg_graph_set_enabled(CUgraphExec handle, CUgraphNode node_handle, bool enabled);

CUresult cg_graph_launch(CUgraphExec handle, CUstream stream_handle, PFN_cuGraphLaunch_v10000 real);
