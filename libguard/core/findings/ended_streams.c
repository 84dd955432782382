#include "libguard/core/findings/ended_streams.h"

#include "libguard/core/findings/progress.h"
#include "libguard/core/findings/waits.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/streams.h"

#define FEW_ENDED_STREAMS 32U

void cg_stream_record_end(struct cg_stream *stream)
{
    if (!cg_stream_is_busy(stream) || !cg_context_works(stream->context))
        return;
    const struct cg_driver *driver = cg_core.driver;
    /* An event that is made in a green context would end with it. */
    if (!stream->end.event) {
        CG_IN_CONTEXT(stream->context);
        if (driver->cuEventCreate(&stream->end.event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
            stream->end.event = NULL;
    }
    CG_ON_STREAM(stream);
    if (stream->end.event && driver->cuEventRecord(stream->end.event, stream->handle) == CUDA_SUCCESS)
        stream->end.tick = stream->progress.last_work;
}

void cg_stream_end(struct cg_stream *stream)
{
    if (cg_stream_takes_work(stream)) {
        cg_backlog_publish(stream);
        cg_stream_record_end(stream);
    }
    cg_stream_forget_handle(stream);
}

void cg_streams_query_ends(struct cg_context *context)
{
    CG_IN_CONTEXT(context);
    CG_VECTOR_EACH (item, &context->streams) {
        struct cg_stream *stream = *item;
        if (stream->end.tick > stream->progress.done && cg_core.driver->cuEventQuery(stream->end.event) == CUDA_SUCCESS)
            cg_progress_advance(stream, stream->end.tick);
    }
}

static size_t count_ended(const struct cg_context *context)
{
    size_t count = 0;
    CG_VECTOR_EACH (stream, &context->streams)
        count += (*stream)->destroyed;
    return count;
}

void cg_streams_tidy(struct cg_context *context)
{
    if (context->closing || context->closed)
        return;
    cg_streams_recycle_idle(context);
    if (count_ended(context) <= 2 * context->waits.unfinished_streams + FEW_ENDED_STREAMS)
        return;
    cg_streams_query_ends(context);
    cg_backlog_adopt_pieces(context);
    /* A stream is kept until its kernels have been swept, and a program that never syncs gives no other occasion. */
    cg_sweep_if_due(context, false);
    if (context->closing || context->closed)
        return;
    cg_streams_recycle_idle(context);
    context->waits.unfinished_streams = count_ended(context);
}
