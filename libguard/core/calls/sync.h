/* The program's syncs and queries, which tell us how far the device has come. */
#pragma once

#include "libguard/core/findings/waits.h"

/* These go on either side of the driver's call. The end returns `result`. */
struct cg_sync cg_sync_context_begin(CUcontext handle /* or NULL for the current one */);
struct cg_sync cg_sync_stream_begin(CUstream handle);
CUresult cg_sync_end(struct cg_sync sync, CUresult result);
/* The end for a blocking copy, which may return before its stream is idle. */
CUresult cg_sync_end_if_idle(struct cg_sync sync, CUresult result);
/* A query never sweeps, as programs poll in tight loops. The first of these follows an event's sync or query. */
CUresult cg_sync_event_end(CUevent handle, CUresult result, bool sweeps);
CUresult cg_query_stream(CUstream handle, PFN_cuStreamQuery_v2000 real);
