/* A sweep that keeps coming with the same arguments is replayed as a graph, which takes the host half the time. */
#pragma once

#include "kernels/upkeep_abi.h"
#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

struct cg_context;

struct cg_sweep_graph {
    struct cg_sweep sweep;  /* the latest */
    unsigned repeats;       /* of it, in a row */
    CUgraphExec executable; /* that runs it, or NULL */
};

/* Inside a visit, for the context's own stream. False if the caller has to launch the kernel itself. */
bool cg_sweep_graph_replay(struct cg_context *context, const struct cg_sweep *sweep, unsigned blocks);
