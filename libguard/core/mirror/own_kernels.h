/* Loads and launches cudaguard's own kernels. Call these with the context current. */
#pragma once

#include "kernels/own_kernels_abi.h"
#include "libguard/driver/driver.h"

struct cg_context;
struct cg_stream;

enum cg_own_kernel { CG_SWEEP_KERNEL, CG_UPDATE_KERNEL, CG_LARGE_UPDATE_KERNEL, CG_OWN_KERNEL_COUNT };

CUresult cg_own_kernels_load(struct cg_context *context);
CUresult cg_own_kernel_launch(enum cg_own_kernel kernel, unsigned blocks, void *argument, struct cg_stream *stream);
