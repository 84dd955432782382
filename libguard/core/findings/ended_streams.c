#include "libguard/core/findings/ended_streams.h"

#include "libguard/core/findings/records.h"
#include "libguard/core/state/core.h"

#define FEW_ENDED_STREAMS 32U

void cg_stream_record_end(struct cg_stream *stream)
{
    if (!cg_stream_is_busy(stream) || !cg_context_works(stream->context))
        return;
    const struct cg_driver *driver = cg_core.driver;
    struct cg_context_scope scope = cg_context_enter(stream->context);
    if (!stream->trace && driver->cuEventCreate(&stream->trace, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        stream->trace = NULL;
    if (stream->trace && driver->cuEventRecord(stream->trace, stream->handle) == CUDA_SUCCESS)
        stream->traced = stream->last_work;
    cg_context_leave(scope);
}

void cg_streams_query_ends(struct cg_context *context)
{
    if (context->closing)
        return;
    struct cg_context_scope scope = cg_context_enter(context);
    CG_VECTOR_EACH (item, &context->streams) {
        struct cg_stream *stream = *item;
        if (stream->traced > stream->done && cg_core.driver->cuEventQuery(stream->trace) == CUDA_SUCCESS) {
            cg_records_read(context);
            stream->done = stream->traced;
        }
    }
    cg_context_leave(scope);
    cg_streams_recycle_idle(context);
}

void cg_streams_tidy(struct cg_context *context)
{
    size_t ended = 0;
    CG_VECTOR_EACH (stream, &context->streams)
        ended += (*stream)->destroyed && (*stream)->traced > (*stream)->done;
    if (ended > FEW_ENDED_STREAMS)
        cg_streams_query_ends(context);
    else
        cg_streams_recycle_idle(context);
}
