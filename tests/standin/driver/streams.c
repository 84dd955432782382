/* Streams, events, host functions and stream memory operations. */
#include "tests/standin/driver/streams.h"

#include <unistd.h>

#define CONTEXTS_PER_THREAD 16
#define BUSY_QUERY_US 200

CUstream stream_new(CUcontext context, unsigned flags, int priority)
{
    static CUstream newest;
    CUstream stream = handle_new(HANDLE_STREAM, sizeof *stream);
    *stream = (struct CUstream_st){
        .context = context, .flags = flags, .priority = priority, .id = newest ? newest->id + 1 : 1, .older = newest};
    pthread_cond_init(&stream->wake, NULL);
    newest = stream;
    for (size_t i = context->streams.count; i-- > 0;)
        if (context->streams.items[i]->destroyed && !context->streams.items[i]->first)
            VECTOR_DROP(&context->streams, &context->streams.items[i]);
    MUST(cg_vector_push(&context->streams, stream));
    return stream;
}

void stream_destroy(CUstream stream)
{
    capture_abandon(stream);
    handle_forget(stream);
    stream->destroyed = true;
    pthread_cond_signal(&stream->wake);
}

static CUstream thread_stream(CUcontext context)
{
    static _Thread_local CUstream streams[CONTEXTS_PER_THREAD];
    for (size_t i = 0; i < CONTEXTS_PER_THREAD; i++)
        if (streams[i] && !streams[i]->destroyed && streams[i]->context == context)
            return streams[i];
    for (size_t i = 0; i < CONTEXTS_PER_THREAD; i++)
        if (!streams[i] || streams[i]->destroyed)
            return streams[i] = stream_new(context, CU_STREAM_DEFAULT, 0);
    give_up("a thread has default streams in too many contexts");
}

CUresult stream_resolve(CUstream *stream)
{
    if (!*stream)
        *stream = per_thread_call ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (*stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD) {
        CUcontext context = current_context();
        TRY(context_check(context));
        *stream = *stream == CU_STREAM_LEGACY ? context->legacy : thread_stream(context);
    }
    TRY(handle_require(HANDLE_STREAM, *stream));
    return (*stream)->context->fault;
}

API(cuStreamCreateWithPriority, , 5050, NEEDS_CONTEXT, (CUstream *)stream, (unsigned)flags, (int)priority)
{
    if (flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    *stream = stream_new(current_context(), flags, priority);
    return CUDA_SUCCESS;
}

API(cuStreamCreate, , 2000, NEEDS_CONTEXT, (CUstream *)stream, (unsigned)flags)
{
    return on_cuStreamCreateWithPriority_5050(stream, flags, 0);
}

API(cuStreamDestroy, _v2, 4000, NEEDS_INIT, (CUstream)stream)
{
    TRY(handle_require(HANDLE_STREAM, stream));
    stream_destroy(stream);
    return stream->context->fault;
}

STREAM_API(cuStreamGetCtx, , 9020, _ptsz, (CUstream)stream, (CUcontext *)context)
{
    TRY(stream_resolve(&stream));
    *context = stream->context;
    return CUDA_SUCCESS;
}

STREAM_API(cuStreamGetFlags, , 5050, _ptsz, (CUstream)stream, (unsigned *)flags)
{
    TRY(stream_resolve(&stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

STREAM_API(cuStreamGetPriority, , 5050, _ptsz, (CUstream)stream, (int *)priority)
{
    TRY(stream_resolve(&stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

STREAM_API(cuStreamGetId, , 12000, _ptsz, (CUstream)stream, (unsigned long long *)id)
{
    TRY(stream_resolve(&stream));
    *id = stream->id;
    return CUDA_SUCCESS;
}

STREAM_API(cuStreamSynchronize, , 2000, _ptsz, (CUstream)stream)
{
    TRY(stream_resolve(&stream));
    TRY(capture_refuse_wait(stream));
    return stream_wait(stream);
}

static bool is_busy(CUstream stream)
{
    if (stream == stream->context->legacy)
        CG_VECTOR_EACH (other, &stream->context->streams)
            if ((*other)->first && !((*other)->flags & CU_STREAM_NON_BLOCKING))
                return true;
    return stream->first;
}

STREAM_API(cuStreamQuery, , 2000, _ptsz, (CUstream)stream)
{
    TRY(stream_resolve(&stream));
    TRY(capture_refuse_wait(stream));
    if (!is_busy(stream))
        return CUDA_SUCCESS;
    /* A caller that polls would otherwise make thousands of calls, and keep the workers from their cores. */
    pthread_mutex_unlock(&driver_lock);
    usleep(BUSY_QUERY_US);
    pthread_mutex_lock(&driver_lock);
    return CUDA_ERROR_NOT_READY;
}

API(cuEventCreate, , 2000, NEEDS_CONTEXT, (CUevent *)event, (unsigned)flags)
{
    *event = handle_new(HANDLE_EVENT, sizeof **event);
    **event = (struct CUevent_st){.context = current_context(), .flags = flags};
    MUST(cg_vector_push(&current_context()->events, *event));
    return CUDA_SUCCESS;
}

API(cuEventDestroy, _v2, 4000, NEEDS_INIT, (CUevent)event)
{
    TRY(handle_require(HANDLE_EVENT, event));
    CUcontext context = event->context;
    CG_VECTOR_EACH (item, &context->events)
        if (*item == event)
            VECTOR_DROP(&context->events, item);
    handle_free(event);
    return context->fault;
}

STREAM_API(cuEventRecord, , 2000, _ptsz, (CUevent)event, (CUstream)stream)
{
    TRY(stream_resolve(&stream));
    TRY(handle_require(HANDLE_EVENT, event));
    if (event->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture)
        return capture_record_event(stream, event);
    TRY(capture_refuse_legacy_use(stream));
    event->mark = stream_enqueue(stream, (struct work){0}, (struct mark){0});
    event->capture_id = 0;
    return CUDA_SUCCESS;
}

STREAM_API(cuEventRecordWithFlags, , 11010, _ptsz, (CUevent)event, (CUstream)stream, (unsigned)flags)
{
    return flags ? CUDA_ERROR_NOT_SUPPORTED : on_cuEventRecord_2000(event, stream);
}

API(cuEventQuery, , 2000, NEEDS_INIT, (CUevent)event)
{
    TRY(handle_require(HANDLE_EVENT, event));
    TRY(event->context->fault);
    TRY(capture_refuse_event_query(event));
    return mark_reached(event->mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

API(cuEventSynchronize, , 2000, NEEDS_INIT, (CUevent)event)
{
    CUresult state = on_cuEventQuery_2000(event);
    if (state != CUDA_ERROR_NOT_READY)
        return state;
    CUcontext context = event->context;
    mark_wait(event->mark);
    pools_trim();
    return context->fault;
}

STREAM_API(cuStreamWaitEvent, , 3020, _ptsz, (CUstream)stream, (CUevent)event, (unsigned)flags)
{
    TRY(stream_resolve(&stream));
    TRY(handle_require(HANDLE_EVENT, event));
    TRY(capture_refuse_legacy_use(stream));
    if (stream->capture || event->capture_id)
        return capture_wait_event(stream, event);
    stream_enqueue(stream, (struct work){0}, event->mark);
    return CUDA_SUCCESS;
}

STREAM_API(cuLaunchHostFunc, , 10000, _ptsz, (CUstream)stream, (CUhostFn)function, (void *)data)
{
    TRY(stream_resolve(&stream));
    return stream_submit(stream, (struct work){.kind = WORK_HOST_FUNCTION, .host = {function, .data = data}});
}

STREAM_API(cuStreamAddCallback, , 5000, _ptsz, (CUstream)stream, (CUstreamCallback)callback, (void *)data,
           (unsigned)flags)
{
    struct work work = {.kind = WORK_HOST_FUNCTION, .host = {NULL, callback, stream, data}};
    TRY(stream_resolve(&stream));
    TRY(capture_refuse_wait(stream));
    return stream_submit(stream, work);
}

static CUresult submit_word(CUstream stream, enum work_kind kind, uint64_t address, uint64_t value, unsigned size,
                            unsigned comparison)
{
    TRY(stream_resolve(&stream));
    if (!block_at(address) || address % size != 0)
        return CUDA_ERROR_INVALID_VALUE;
    return stream_submit(stream, (struct work){.kind = kind, .word = {address, value, size, comparison}});
}

#define WORD_API(name, suffix, version, kind, type)                                                                \
    STREAM_API(name, suffix, version, _ptsz, (CUstream)stream, (CUdeviceptr)address, (type)value, (unsigned)flags) \
    {                                                                                                              \
        return submit_word(stream, kind, address, value, sizeof value, flags);                                     \
    }

WORD_API(cuStreamWriteValue32, , 8000, WORK_WRITE_VALUE, uint32_t)
WORD_API(cuStreamWriteValue32, _v2, 11070, WORK_WRITE_VALUE, uint32_t)
WORD_API(cuStreamWriteValue64, _v2, 11070, WORK_WRITE_VALUE, uint64_t)
WORD_API(cuStreamWaitValue32, _v2, 11070, WORK_WAIT_VALUE, uint32_t)
WORD_API(cuStreamWaitValue64, _v2, 11070, WORK_WAIT_VALUE, uint64_t)
