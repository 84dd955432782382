/* The program's waits for the device: the moments when guard zones are swept and records are read. */
#pragma once

#include "libguard/core/state/context.h"

struct cg_sync {
    struct cg_context *context; /* NULL if we have nothing to do with this wait */
    struct cg_stream *stream;   /* NULL for the whole context */
    uint64_t tick;
};

/* These take the lock themselves, and go on either side of the driver's call. The end returns `result`. */
struct cg_sync cg_sync_context_begin(CUcontext handle /* or NULL for the current one */);
struct cg_sync cg_sync_stream_begin(CUstream handle);
CUresult cg_sync_end(struct cg_sync sync, CUresult result);
/* For a blocking copy, which may return before its stream is idle. */
CUresult cg_sync_end_if_idle(struct cg_sync sync, CUresult result);
CUresult cg_sync_event_ended(CUevent event, CUresult result);
/* A query sweeps nothing, but tells how far the work has come. */
CUresult cg_query_stream(CUstream handle, PFN_cuStreamQuery_v2000 real);
CUresult cg_query_event(CUevent event, PFN_cuEventQuery_v2000 real);

/* The rest need the lock, and drop it while they wait. */

/* Waits, and fails, exactly as the driver's own free would. */
CUresult cg_wait_as_free(struct cg_context *context);
/* Sweeps everything, the whole quarantine too, after waiting up to `timeout_ms` for the program's kernels. */
void cg_sync_fully(struct cg_context *context, uint64_t timeout_ms);
