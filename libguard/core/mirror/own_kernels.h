/* cudaguard's own kernels, and the device memory that they work on. Call these with the context current. */
#pragma once

#include "libguard/core/state/context.h"

CUresult cg_own_kernels_load(struct cg_context *context);
CUresult cg_own_kernel_launch(enum cg_own_kernel kernel, unsigned blocks, void *argument, struct cg_stream *stream);
/* Returns device memory that lasts as long as the context, or 0. Our own stream zeroes it, so another stream must catch
 * up with that one before using it. */
uint64_t cg_context_take_memory(struct cg_context *context, uint64_t size);
