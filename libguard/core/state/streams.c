#include "libguard/core/state/stream.h"

#include "libguard/core/calls/runtime.h"
#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/state/context.h"
#include "libguard/core/state/core.h"

#include <pthread.h>

static struct cg_map by_handle;
static CG_VECTOR(struct cg_stream *) spare;

static uint64_t thread_number(void)
{
    static uint64_t threads;
    static CG_THREAD_LOCAL uint64_t number;
    if (!number)
        number = ++threads;
    return number;
}

struct cg_stream *cg_stream_new(struct cg_context *context, CUstream handle)
{
    if (!cg_vector_reserve(&context->streams, 1))
        return NULL;
    struct cg_stream *stream = spare.count ? spare.items[--spare.count] : malloc(sizeof *stream);
    if (!stream)
        return NULL;
    /* Whatever still points here from an earlier life finds its work done. */
    uint64_t now = cg_core.tick;
    *stream = (struct cg_stream){.context = context, .handle = handle, .marker = -1};
    stream->done = stream->sweep_queued_through = stream->sweep_read_through = now;
    context->streams.items[context->streams.count++] = stream;
    return stream;
}

static void thread_is_ending(void *number)
{
    if (!cg_runtime_enter())
        return;
    cg_lock();
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        struct cg_stream *stream = cg_map_get(&context->per_thread_streams, (uintptr_t)number);
        if (stream)
            cg_stream_forget_handle(stream);
    }
    cg_unlock();
    cg_runtime_leave(CUDA_SUCCESS);
}

static void watch_for_end_of_thread(void)
{
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || pthread_key_create(&key, thread_is_ending) == 0;
    if (has_key)
        pthread_setspecific(key, (void *)(uintptr_t)thread_number());
}

static struct cg_stream *per_thread_stream(struct cg_context *context)
{
    struct cg_stream *stream = cg_map_get(&context->per_thread_streams, thread_number());
    if (stream)
        return stream;
    cg_streams_tidy(context);
    if (!(stream = cg_stream_new(context, CU_STREAM_PER_THREAD)))
        return NULL;
    watch_for_end_of_thread();
    stream->thread = thread_number();
    stream->blocking = true;
    stream->destroyed = !cg_map_put(&context->per_thread_streams, stream->thread, stream);
    return stream->destroyed ? NULL : stream;
}

static struct cg_stream *open_stream(CUstream handle)
{
    CUcontext owner;
    if (cg_core.driver->cuStreamGetCtx(handle, &owner) != CUDA_SUCCESS)
        return NULL;
    struct cg_context *context = cg_context_of(owner);
    struct cg_stream *stream = context ? cg_stream_new(context, handle) : NULL;
    if (!stream)
        return NULL;
    unsigned flags = 0;
    cg_core.driver->cuStreamGetFlags(handle, &flags);
    stream->blocking = !(flags & CU_STREAM_NON_BLOCKING);
    stream->destroyed = !cg_map_put(&by_handle, (uintptr_t)handle, stream);
    return stream->destroyed ? NULL : stream;
}

struct cg_stream *cg_stream_of(CUstream handle)
{
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
        struct cg_stream *stream = cg_map_get(&by_handle, (uintptr_t)handle);
        return stream ? stream : open_stream(handle);
    }
    struct cg_context *context = cg_context_current();
    if (!context)
        return NULL;
    return handle == CU_STREAM_PER_THREAD ? per_thread_stream(context) : context->legacy;
}

bool cg_stream_is_own(const struct cg_stream *stream)
{
    return stream == stream->context->own;
}

bool cg_stream_is_capturing(const struct cg_stream *stream)
{
    if (!cg_core.open_captures || cg_stream_is_own(stream))
        return false;
    CUstreamCaptureStatus status;
    return cg_core.driver->cuStreamIsCapturing(stream->handle, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool cg_stream_takes_work(const struct cg_stream *stream)
{
    return !stream->destroyed && (!stream->thread || stream->thread == thread_number()) &&
           !cg_stream_is_capturing(stream);
}

void cg_stream_forget_handle(struct cg_stream *stream)
{
    if (stream->destroyed)
        return;
    if (stream->thread)
        cg_map_remove(&stream->context->per_thread_streams, stream->thread);
    else
        cg_map_remove(&by_handle, (uintptr_t)stream->handle);
    stream->destroyed = true;
}

static void recycle(struct cg_stream *stream)
{
    cg_stream_forget_handle(stream);
    if (stream->marker >= 0)
        stream->context->marker_taken[stream->marker] = false;
    if (stream->trace && !stream->context->closed)
        cg_core.driver->cuEventDestroy(stream->trace);
    cg_vector_free(&stream->follows);
    cg_vector_free(&stream->stale);
    stream->done = stream->sweep_queued_through = stream->sweep_read_through = cg_core.tick;
    (void)cg_vector_push(&spare, stream);
}

void cg_streams_recycle_idle(struct cg_context *context)
{
    size_t kept = 0;
    for (size_t index = 0; index < context->streams.count; index++) {
        struct cg_stream *stream = context->streams.items[index];
        bool unswept = stream->last_kernel > stream->sweep_queued_through && cg_core.options.verify != CG_VERIFY_EXIT;
        if (stream->destroyed && !cg_stream_is_busy(stream) && !unswept && !stream->has_pieces &&
            !stream->backlog.first && !stream->stale.count)
            recycle(stream);
        else
            context->streams.items[kept++] = stream;
    }
    context->streams.count = kept;
}

void cg_streams_close(struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        recycle(*stream);
    cg_vector_free(&context->streams);
    cg_map_free(&context->per_thread_streams);
}
