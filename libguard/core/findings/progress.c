#include "libguard/core/findings/progress.h"

#include "libguard/core/findings/records.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/state/streams.h"

void cg_progress_advance(struct cg_stream *stream, cg_tick tick)
{
    if (tick <= stream->progress.done)
        return;
    cg_records_read(stream->context);
    cg_stream_note_done(stream, tick);
    cg_backlog_stream_reached(stream);
}

static void reach(struct cg_mark mark, const cg_clock *follows)
{
    cg_progress_advance(mark.stream, mark.tick);
    CG_VECTOR_EACH (earlier, follows) {
        const struct cg_stream *other = earlier->stream;
        /* Order through the legacy stream is noted just before the driver queues the work that creates it, so with
         * two threads such a mark may be wrong. It is enough to suppress the report of an unordered free, but not to
         * reuse memory that our kernels may still touch. */
        if (mark.stream != mark.stream->legacy && other->blocking && other->progress.last_update > other->progress.done)
            cg_order_note_signal_through(*earlier);
        else
            cg_progress_advance(earlier->stream, earlier->tick);
    }
}

void cg_progress_stream_reached(struct cg_stream *stream, cg_tick tick)
{
    if (cg_max(stream->progress.last_work, stream->order.follows_changed_at) <= tick) {
        reach((struct cg_mark){stream, tick}, &stream->order.follows);
        return;
    }
    /* Another thread has used the stream since, so its clock may hold marks that the wait didn't cover. */
    cg_progress_advance(stream, tick);
    CG_VECTOR_EACH (earlier, &stream->order.follows)
        cg_order_note_signal_through(*earlier);
}

void cg_progress_event_reached(const struct cg_event *event)
{
    reach(event->mark, &event->follows);
}
