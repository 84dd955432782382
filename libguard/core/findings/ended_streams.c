#include "libguard/core/findings/ended_streams.h"

#include "libguard/core/findings/progress.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"

#define FEW_ENDED_STREAMS 32U

void cg_stream_record_end(struct cg_stream *stream)
{
    if (!cg_stream_is_busy(stream) || !cg_context_works(stream->context))
        return;
    const struct cg_driver *driver = cg_core.driver;
    CG_IN_CONTEXT(stream->context);
    if (!stream->end.event && driver->cuEventCreate(&stream->end.event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        stream->end.event = NULL;
    if (stream->end.event && driver->cuEventRecord(stream->end.event, stream->handle) == CUDA_SUCCESS)
        stream->end.tick = stream->progress.last_work;
}

void cg_streams_query_ends(struct cg_context *context)
{
    CG_IN_CONTEXT(context);
    CG_VECTOR_EACH (item, &context->streams) {
        struct cg_stream *stream = *item;
        if (stream->end.tick > stream->progress.done && cg_core.driver->cuEventQuery(stream->end.event) == CUDA_SUCCESS)
            cg_progress_advance(stream, stream->end.tick);
    }
    cg_streams_recycle_idle(context);
}

void cg_streams_tidy(struct cg_context *context)
{
    if (context->closing)
        return;
    size_t ended = 0;
    CG_VECTOR_EACH (stream, &context->streams)
        ended += (*stream)->destroyed && (*stream)->end.tick > (*stream)->progress.done;
    if (ended > FEW_ENDED_STREAMS)
        cg_streams_query_ends(context);
    else
        cg_streams_recycle_idle(context);
}
