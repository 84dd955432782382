/* Launches our sweep kernel, which looks for overwritten canaries. cg_stream_takes_work must hold for the stream. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

/* Checks every guard zone of the context, and a slice of its quarantine. `launch` is the kernel to blame, or 0. */
void cg_sweep(struct cg_stream *stream, cg_tick launch);
/* The same on our own stream, after checked kernels. Those report their own use of freed memory, so the slice is
 * usually left out. */
void cg_sweep_routinely(struct cg_context *context);
/* Checks the poison of one freed block, or on our own stream that of the context's whole quarantine. */
void cg_sweep_freed_block(const struct cg_block *block, struct cg_stream *stream);
void cg_sweep_quarantine(struct cg_context *context);
/* Whether the sweeps whose records were just read found more damage than they had room to report. */
bool cg_sweep_was_cut_short(struct cg_context *context);
