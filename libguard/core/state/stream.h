/* What we know of each stream: how far its work has come, and the upkeep that waits to follow it. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/driver/driver.h"

struct cg_range {
    uint64_t start, end;
};

/* The work of `stream` up to `tick`. */
struct cg_mark {
    struct cg_stream *stream;
    uint64_t tick;
};

typedef CG_VECTOR(struct cg_mark) cg_clock;

struct cg_stream {
    struct cg_context *context;
    CUstream handle;
    uint64_t thread; /* for a per-thread default stream, its thread's number; else 0 */
    bool blocking, destroyed, has_pieces;

    /* Ticks. */
    uint64_t last_work, last_kernel, last_update;
    uint64_t last_unchecked_kernel; /* one that can write without a check */
    uint64_t done;                  /* the host has seen this much finish */
    uint64_t sweep_queued_through;  /* a sweep that follows this much was queued */
    uint64_t sweep_read_through;    /* and its records were read */

    CUevent trace; /* ours, behind its work up to `traced` */
    uint64_t traced;

    cg_clock follows; /* the work of other streams that is ordered before its next */
    uint64_t follows_changed_at;
    uint64_t last_signal; /* it may have told others of its progress in a way that we can't follow */
    uint64_t last_opaque_wait;

    struct cg_list backlog;           /* blocks whose canaries are to change */
    CG_VECTOR(struct cg_range) stale; /* where the table is behind the registry */
    size_t owed_guards;               /* blocks in the backlog that wait for theirs */
    bool owes_check;                  /* the backlog checks memory that the stream's next work may overwrite */
    uint64_t caught_up;               /* with this batch of the context's own stream */
    int marker;                       /* its slot among the context's, or -1 */
    uint64_t owed_marker;             /* the tick to write there before its next launch, or 0 */
    uint64_t last_started;            /* after a fault: no launch later than this can have begun */
};

/* Stream 0 is resolved by the caller. NULL if there is no current context, the handle is bad, or memory is short. */
struct cg_stream *cg_stream_of(CUstream handle);
struct cg_stream *cg_stream_new(struct cg_context *context, CUstream handle);

/* True also when the question itself is refused, as for the legacy stream beside a capture. */
bool cg_stream_is_capturing(const struct cg_stream *stream);
/* Whether this thread can queue work of ours on it now. */
bool cg_stream_takes_work(const struct cg_stream *stream);
bool cg_stream_is_own(const struct cg_stream *stream);

static inline bool cg_stream_is_busy(const struct cg_stream *stream)
{
    return stream->last_work > stream->done;
}

/* Its handle may come again. Blocks and marks may still point to it, so the object is reused, and never freed. */
void cg_stream_forget_handle(struct cg_stream *stream);
void cg_streams_recycle_idle(struct cg_context *context);
void cg_streams_close(struct cg_context *context);
