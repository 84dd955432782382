/* Stream capture, and what it forbids. */
#include "tests/standin/driver/streams.h"

struct capture {
    uint64_t id;
    CUstream origin;
    CUgraph graph;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
};

static CG_VECTOR(struct capture *) captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult invalidate(struct capture *capture, CUresult error)
{
    capture->invalidated = true;
    return error;
}

static struct capture *capture_of(CUevent event)
{
    CG_VECTOR_EACH (capture, &captures)
        if ((*capture)->id == event->capture_id)
            return *capture;
    return NULL;
}

static bool forbids_unsafe_calls(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return pthread_equal(capture->thread, pthread_self()) ||
           (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult capture_refuse_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    CG_VECTOR_EACH (capture, &captures)
        if (forbids_unsafe_calls(*capture))
            result = invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

/* The capture that using this stream would join without saying so. */
static struct capture *implicit_capture(CUstream stream)
{
    if (stream == stream->context->legacy && captures.count > 0)
        CG_VECTOR_EACH (other, &stream->context->streams)
            if ((*other)->capture && !((*other)->flags & CU_STREAM_NON_BLOCKING))
                return (*other)->capture;
    return NULL;
}

CUresult capture_refuse_legacy_use(CUstream stream)
{
    struct capture *capture = implicit_capture(stream);
    return capture ? invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

CUresult capture_refuse_wait(CUstream stream)
{
    if (stream->capture)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(capture_refuse_legacy_use(stream));
    return capture_refuse_unsafe_call();
}

CUresult capture_refuse_context_wait(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    CG_VECTOR_EACH (capture, &captures)
        if ((*capture)->origin->context == context)
            result = invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

CUresult capture_refuse_event_query(CUevent event)
{
    if (capture_of(event))
        return invalidate(capture_of(event), CUDA_ERROR_CAPTURED_EVENT);
    return event->capture_id ? CUDA_ERROR_INVALID_VALUE : capture_refuse_unsafe_call();
}

static CUresult still_valid(const struct capture *capture)
{
    return capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult capture_add(CUstream stream, struct work work)
{
    TRY(still_valid(stream->capture));
    graph_add(stream->capture->graph, work);
    stream->unjoined = true;
    stream->captured++;
    return CUDA_SUCCESS;
}

CUresult capture_record_event(CUstream stream, CUevent event)
{
    event->capture_id = stream->capture->id;
    event->mark = (struct mark){stream, stream->captured};
    return still_valid(stream->capture);
}

CUresult capture_wait_event(CUstream stream, CUevent event)
{
    struct capture *capture = capture_of(event);
    if (!capture && !stream->capture)
        return CUDA_ERROR_INVALID_VALUE;
    if (!capture)
        return event->mark.stream ? invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION) : CUDA_SUCCESS;
    if (stream == stream->context->legacy)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    stream->capture = capture;
    CUstream source = event->mark.stream;
    if (source != stream && source != capture->origin && source->captured == event->mark.sequence) {
        stream->unjoined |= source->unjoined;
        source->unjoined = false;
    }
    return still_valid(capture);
}

/* Gives up the graph to the caller. */
static CUresult finish(struct capture *capture)
{
    CUresult result = still_valid(capture);
    CG_VECTOR_EACH (item, &capture->origin->context->streams) {
        CUstream stream = *item;
        if (stream->capture != capture)
            continue;
        if (stream->unjoined && stream != capture->origin && result == CUDA_SUCCESS)
            result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
        stream->capture = NULL;
        stream->unjoined = false;
    }
    CG_VECTOR_EACH (item, &captures)
        if (*item == capture)
            VECTOR_DROP(&captures, item);
    free(capture);
    return result;
}

void capture_abandon(CUstream stream)
{
    if (stream->capture && stream->capture->origin == stream) {
        graph_free(stream->capture->graph);
        finish(stream->capture);
    }
    stream->capture = NULL;
}

STREAM_API(cuStreamBeginCapture, _v2, 10010, _ptsz, (CUstream)stream, (CUstreamCaptureMode)mode)
{
    static uint64_t last_id;
    TRY(stream_resolve(&stream));
    if (stream == stream->context->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture capture = {++last_id, stream, graph_new(), mode, pthread_self(), false};
    stream->capture = copy_bytes(&capture, sizeof capture);
    MUST(cg_vector_push(&captures, stream->capture));
    return CUDA_SUCCESS;
}

STREAM_API(cuStreamBeginCapture, , 10000, _ptsz, (CUstream)stream)
{
    return on_cuStreamBeginCapture_10010(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

STREAM_API(cuStreamBeginCaptureToGraph, , 12030, _ptsz, (CUstream)stream, (CUgraph)graph, (const CUgraphNode *)after,
           (const void *)edges, (size_t)count, (CUstreamCaptureMode)mode)
{
    TRY(stream_resolve(&stream));
    TRY(handle_require(HANDLE_GRAPH, graph));
    TRY(on_cuStreamBeginCapture_10010(stream, mode));
    graph_free(stream->capture->graph);
    stream->capture->graph = graph;
    return CUDA_SUCCESS;
}

/* The graph gets new nodes, where a real driver would update those that it has. */
STREAM_API(cuStreamBeginRecaptureToGraph, , 13030, _ptsz, (CUstream)stream, (CUstreamCaptureMode)mode, (CUgraph)graph,
           (void *)callback, (void *)data)
{
    return on_cuStreamBeginCaptureToGraph_12030(stream, graph, NULL, NULL, 0, mode);
}

STREAM_API(cuStreamEndCapture, , 10000, _ptsz, (CUstream)stream, (CUgraph *)graph)
{
    TRY(stream_resolve(&stream));
    struct capture *capture = stream->capture;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    CUgraph made = capture->graph;
    CUresult result = finish(capture);
    GIVE(graph, result == CUDA_SUCCESS ? made : NULL);
    if (result != CUDA_SUCCESS)
        graph_free(made);
    return result;
}

STREAM_API(cuStreamGetCaptureInfo, _v3, 12030, _ptsz, (CUstream)stream, (CUstreamCaptureStatus *)status,
           (cuuint64_t *)id, (CUgraph *)graph, (const CUgraphNode **)after, (const void **)edges, (size_t *)count)
{
    TRY(stream_resolve(&stream));
    if (implicit_capture(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream->capture) {
        *status = stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
        GIVE(id, stream->capture->id);
        GIVE(graph, stream->capture->graph);
        GIVE(after, NULL);
        GIVE(edges, NULL);
        GIVE(count, 0);
    }
    return CUDA_SUCCESS;
}

STREAM_API(cuStreamGetCaptureInfo, _v2, 11030, _ptsz, (CUstream)stream, (CUstreamCaptureStatus *)status,
           (cuuint64_t *)id, (CUgraph *)graph, (const CUgraphNode **)after, (size_t *)count)
{
    return on_cuStreamGetCaptureInfo_12030(stream, status, id, graph, after, NULL, count);
}

STREAM_API(cuStreamIsCapturing, , 10000, _ptsz, (CUstream)stream, (CUstreamCaptureStatus *)status)
{
    return on_cuStreamGetCaptureInfo_11030(stream, status, NULL, NULL, NULL, NULL);
}

API(cuThreadExchangeStreamCaptureMode, , 10010, NEEDS_INIT, (CUstreamCaptureMode *)mode)
{
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
