/* What we do when the host waits for the device: send what is due, sweep the guard zones, and read the records. */
#pragma once

#include "libguard/core/state/context.h"

struct cg_sync {
    struct cg_context *context; /* NULL if we have nothing to do with this wait */
    struct cg_stream *stream;   /* NULL for the whole context */
    cg_tick tick;               /* the wait covers the work up to here */
    bool is_green_context;      /* the wait is for all the streams that are within `stream` */
};

/* These go on either side of a wait for the stream, or with NULL for the whole context. The end unlocks and relocks. */
struct cg_sync cg_wait_begin(struct cg_context *context, struct cg_stream *stream);
void cg_wait_end(struct cg_sync sync, bool is_idle);
/* Sweeps if kernels have finished since the last sweep. Unlocks and relocks. */
void cg_sweep_if_due(struct cg_context *context, bool is_device_idle);
bool cg_stream_is_idle_now(const struct cg_stream *stream);

/* Waits, and fails, exactly as the driver's own cuMemFree would. Unlocks and relocks. */
CUresult cg_wait_as_free(struct cg_context *context);
/* Waits up to `timeout_ms` for the program's kernels, then sweeps all guard zones and the whole quarantine, and reports
 * what it finds. Unlocks and relocks. */
void cg_sync_fully(struct cg_context *context, uint64_t timeout_ms);
void cg_sync_all_fully(uint64_t timeout_ms);
