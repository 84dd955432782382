/* Launches of the verification kernel. The stream must take work. */
#pragma once

#include "libguard/core/state/context.h"

/* Every guard zone of the context and a slice of its quarantine. `launch` is the tick of the kernel to blame, or 0. */
void cg_sweep(struct cg_stream *stream, uint64_t launch);
/* On our own stream, after kernels that report their own use of freed memory: a slice is taken only now and then. */
void cg_sweep_routinely(struct cg_context *context);
void cg_sweep_ranges(struct cg_stream *stream, const struct cg_poisoned_range *ranges, uint32_t count);
/* Whether the sweeps whose records were just read found more damage than they had room to report. */
bool cg_sweep_was_cut_short(struct cg_context *context);
