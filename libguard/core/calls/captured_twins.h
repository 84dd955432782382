/* A graph's node that launches a twin (see instrument/twin.h) has the bounds of its capture among its parameters. */
#pragma once

#include "libguard/core/state/launch_log.h"

/* The launch, with our own copy of its parameters. It is one allocation. */
struct cg_captured_twin {
    CUDA_KERNEL_NODE_PARAMS node;
    CUfunction own; /* the kernel that the program gave the node, if the twin is only lent; see lent_twins.h */
    void *parameters[];
};

/* Takes the first `given` parameters from the node, and zeroes the rest. NULL when out of memory. */
struct cg_captured_twin *cg_captured_twin_copy(const CUDA_KERNEL_NODE_PARAMS *node, const struct cg_kernel *kernel,
                                               size_t given);
/* NULL if the node launches the program's own kernel, and when out of memory. Call without the lock. */
struct cg_captured_twin *cg_captured_twin_read(const CUDA_KERNEL_NODE_PARAMS *node, const struct cg_kernel *kernel);
/* Whether it has bounds that end with their buffer. */
bool cg_captured_twin_is_mortal(const struct cg_captured_twin *twin, const struct cg_kernel *kernel);
/* Empties the bounds of buffers that have been freed, so that the launch reports where it uses them. Without a `node`
 * to change, it can only warn. */
void cg_captured_twin_renew(struct cg_captured_twin *twin, const struct cg_kernel_args *args,
                            const struct cg_launch *launch, CUgraphExec executable, CUgraphNode node);
