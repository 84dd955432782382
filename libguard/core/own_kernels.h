/*
 * Loads and launches our kernels. Call within a visit to their context.
 *
 * Once two streams of a context have each had a handful of launches, driver 580 takes 0.2 us longer over every kernel
 * of the program's graphs, for good. A graph's launch doesn't count, so on our own stream each kernel goes as a graph.
 */
#pragma once

#include "kernels/own_kernels_abi.h"
#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* Leaves the largest GPUs room for the program's next kernel. */
#define CG_MAX_OWN_BLOCKS 512U

struct cg_context;
struct cg_stream;

enum cg_own_kernel_name {
    CG_SWEEP_KERNEL,
    CG_UPDATE_KERNEL,
    CG_LARGE_UPDATE_KERNEL,
    CG_SET_KERNEL,
    CG_OWN_KERNEL_COUNT
};

struct cg_own_kernel {
    CUfunction function;
    CUgraph graph; /* of one node; the executable can be changed only while this lasts */
    CUgraphNode node;
    CUgraphExec executable; /* or NULL */
    /* What the executable was last given, if the argument fits here. Sweeps mostly repeat. */
    unsigned blocks;
    unsigned char argument[sizeof(struct cg_sweep)];
};

CUresult cg_own_kernels_load(struct cg_context *context);
CUresult cg_own_kernel_launch(enum cg_own_kernel_name name, unsigned blocks, void *argument, struct cg_stream *stream);
/* As cuMemsetD32Async, which the driver would count as a launch. */
CUresult cg_set_words(struct cg_stream *stream, uint64_t address, uint32_t value, uint64_t count);
/* Before the context ends, as graphs would outlive it. The kernels can still be launched. */
void cg_own_kernels_drop_graphs(struct cg_context *context);
