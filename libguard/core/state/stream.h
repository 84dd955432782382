/* What we know of one stream. Anyone may read it, and each part is written only by the owner that its comment names. */
#pragma once

#include "libguard/core/state/tick.h"
#include "libguard/driver/driver.h"
#include "libguard/support/list.h"

struct cg_range {
    uint64_t start, end;
};

/* Blocks and marks may point to it after its handle is destroyed, so the object is reused, and never freed. */
struct cg_stream {
    struct cg_context *context;
    CUstream handle;
    struct cg_stream *legacy; /* the legacy default stream of its context, or of its green context, which has its own */
    CUcontext green;          /* in a green context's legacy stream, that context */
    uint64_t thread;          /* for a per-thread default stream, its thread's number; else 0 */
    bool blocking;            /* it and `legacy` wait for each other */
    bool destroyed;
    bool has_pieces; /* a pool allocates objects in its order */

    struct {                           /* streams.c */
        cg_tick last_work;             /* of any kind, the program's or ours */
        cg_tick last_kernel;           /* the program's */
        cg_tick last_unchecked_kernel; /* one that can write without a check */
        cg_tick last_table_kernel;     /* one that may look pieces up in the table */
        cg_tick last_update;           /* ours */
        cg_tick done;                  /* the host has seen this much finish */
        cg_tick sweep_queued_through;  /* a sweep that runs after this much has been queued */
        cg_tick sweep_read_through;    /* and that sweep's records have been read */
        uint64_t kernel_count;
    } progress;
    struct {              /* order.c */
        cg_clock follows; /* the work of other streams that must end before its next work starts */
        cg_tick follows_changed_at;
        cg_tick last_signal;       /* it may have told others how far it has come, in a way that we can't follow */
        cg_tick last_pinned_copy;  /* or by a copy to or from pinned memory, which the host could poll */
        cg_tick last_opaque_wait;  /* it may have waited for others in such a way */
        cg_tick last_host_wait;    /* a kernel that may wait for the host, as it was given host memory */
        cg_tick last_context_wait; /* in a legacy stream: its whole context was made to wait for an event */
    } order;
    struct {                              /* mirror/: changes that the device hasn't been sent yet */
        struct cg_list blocks;            /* whose canaries are to change */
        CG_VECTOR(struct cg_range) stale; /* where the bounds table differs from the registry */
        size_t owed_guards;               /* how many of the blocks wait for their guard zones */
        bool owes_check;                  /* a block's last check must run before the stream's next work reuses it */
        cg_tick deferred_at;              /* if not 0, the changes may be sent anywhere once `event` is complete */
        CUevent event;
        bool is_held_back; /* other streams may have come to wait for this one since, and we didn't send the changes */
        struct cg_list unguarded; /* pieces whose guard zones are put off until a launch needs them, oldest first */
        uint64_t guard_debt;      /* in ticks: it grows as guarded pieces are freed, and falls with time */
        cg_tick put_off_sent_at;  /* launches before this tick have left nothing to send */
        uint64_t caught_up;       /* how many updates on our own stream it already waits for */
    } backlog;
    struct {          /* mirror/ */
        int slot;     /* among the context's progress markers, or -1 */
        cg_tick owed; /* to write there before its next launch, or 0 */
        cg_tick last_queued, skipped;
        unsigned backed_up; /* launches since the host last saw every queued marker written */
    } marker;
    struct {           /* findings/ended_streams.c */
        CUevent event; /* ours; it completes when the stream's work up to `tick` has */
        cg_tick tick;
    } end;
};

static inline bool cg_legacy_waits_for(const struct cg_stream *legacy, const struct cg_stream *stream)
{
    return stream->blocking && stream->legacy == legacy;
}

static inline bool cg_stream_is_busy(const struct cg_stream *stream)
{
    return stream->progress.last_work > stream->progress.done;
}

/* Whether a kernel that was given host memory may still be running, and so may be waiting for the host. */
static inline bool cg_stream_may_wait_for_host(const struct cg_stream *stream)
{
    return stream->order.last_host_wait > stream->progress.done;
}
