#include "libguard/core/mirror/deferred.h"

#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/streams.h"

bool cg_deferred_collect(struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    if (!stream->backlog.deferred_at)
        return true;
    CG_IN_CONTEXT(context);
    if (stream->has_pieces || context->closing || cg_core.driver->cuEventQuery(stream->backlog.event) != CUDA_SUCCESS)
        return false;
    bool has_new_buffers = stream->backlog.owed_guards;
    cg_backlog_move(stream, context->own);
    if (has_new_buffers)
        cg_backlog_send_to_running_kernels(context);
    return true;
}

static void send_before_others_wait(struct cg_stream *stream)
{
    if (cg_deferred_collect(stream))
        return;
    /* Such a kernel may fill the device until the host has seen the work behind our update finish. */
    stream->backlog.is_held_back |= cg_context_may_wait_for_host(stream->context) || !cg_stream_takes_work(stream);
    if (!stream->backlog.is_held_back)
        cg_backlog_flush(stream);
}

static bool wait_for_each_other(const struct cg_stream *a, const struct cg_stream *b)
{
    return cg_legacy_waits_for(a, b) || cg_legacy_waits_for(b, a);
}

void cg_deferred_send_for_work(struct cg_stream *stream)
{
    /* Later, an update in the legacy stream would wait for this work, and make every other blocking stream wait too. */
    if (stream->blocking)
        cg_backlog_send_put_off(stream->legacy, stream->context->last_kernel);
    if (!stream->context->updates.has_backlog || (!stream->blocking && stream != stream->legacy))
        return;
    CG_VECTOR_EACH (other, &stream->context->streams)
        if ((*other)->backlog.deferred_at && wait_for_each_other(stream, *other))
            send_before_others_wait(*other);
}

void cg_deferred_publish(struct cg_stream *stream)
{
    if (stream->has_pieces)
        cg_backlog_add_put_off_guards(stream);
    cg_deferred_send_for_work(stream);
    if (stream->backlog.deferred_at && !stream->has_pieces && !stream->backlog.owes_check)
        send_before_others_wait(stream);
    else if (cg_stream_has_backlog(stream))
        cg_backlog_flush(stream);
}

void cg_defer_changes(struct cg_stream *stream)
{
    if (cg_stream_is_own(stream))
        return;
    cg_deferred_send_for_work(stream);
    cg_order_note_work(stream);
    /* A framework's updates must stay in their stream. */
    if (stream->has_pieces || !cg_context_works(stream->context) || !cg_stream_record(stream, &stream->backlog.event)) {
        cg_backlog_flush(stream);
        return;
    }
    stream->backlog.deferred_at = cg_stream_has_backlog(stream) ? stream->progress.last_work : 0;
    /* No other thread could send the changes of this thread's default stream. */
    if (stream->thread)
        send_before_others_wait(stream);
}

static bool is_sure_to_wait_for(const struct cg_stream *stream, struct cg_stream *other)
{
    return wait_for_each_other(stream, other) ||
           cg_order_follows(stream, (struct cg_mark){other, other->backlog.deferred_at});
}

void cg_deferred_send_for_launch(struct cg_stream *stream)
{
    if (!stream->context->updates.has_backlog)
        return;
    bool has_taken_over = false;
    cg_deferred_send_for_work(stream);
    CG_VECTOR_EACH (item, &stream->context->streams) {
        struct cg_stream *other = *item;
        if (other == stream || other->has_pieces || cg_deferred_collect(other) || !is_sure_to_wait_for(stream, other))
            continue;
        /* This wait adds nothing if we have followed the program's order correctly, and keeps its memory safe if not.
         */
        CG_ON_STREAM(stream);
        if (cg_core.driver->cuStreamWaitEvent(stream->handle, other->backlog.event, 0) != CUDA_SUCCESS)
            continue;
        cg_backlog_move(other, stream);
        has_taken_over = true;
    }
    cg_backlog_flush(stream);
    /* What couldn't be sent yet now depends on those waits, which the stream's older event doesn't cover. */
    if (has_taken_over && stream->backlog.deferred_at)
        stream->backlog.deferred_at =
            cg_stream_record(stream, &stream->backlog.event) ? cg_stream_note_work(stream, CG_OTHER_WORK) : 0;
}
