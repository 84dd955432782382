/* Sets up what we need in a context or stream that is new to us, and takes it down again. */
#pragma once

#include "libguard/core/state/context.h"

/* These return NULL if there is no such context or stream, or no memory. */
struct cg_context *cg_context_current(void);
struct cg_context *cg_context_of(CUcontext handle);
/* The legacy default stream of a context or green context, or with NULL of the current one. */
struct cg_stream *cg_legacy_stream_of(CUcontext handle);
/* Stream 0 means the legacy stream here: the hook has already replaced it where it means the per-thread one. */
struct cg_stream *cg_stream_of(CUstream handle);

/* Recycles the destroyed streams that have no work, sweep or update outstanding. */
void cg_streams_recycle_idle(struct cg_context *context);
/* The driver has destroyed the context, and its blocks are already forgotten. */
void cg_context_close(struct cg_context *context);
