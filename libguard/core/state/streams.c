#include "libguard/core/state/streams.h"

#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"

CG_THREAD_LOCAL uint64_t cg_thread_number;

static struct cg_map by_handle, by_green_context;
static CG_VECTOR(struct cg_stream *) spare;

struct cg_stream *cg_stream_find(struct cg_stream *legacy, CUstream handle)
{
    if (handle == CU_STREAM_PER_THREAD)
        return cg_thread_number ? cg_map_get(&legacy->context->per_thread_streams, cg_thread_number) : NULL;
    return !handle || handle == CU_STREAM_LEGACY ? legacy : cg_map_get(&by_handle, (uintptr_t)handle);
}

struct cg_stream *cg_green_legacy_stream(CUcontext handle)
{
    return handle && by_green_context.count ? cg_map_get(&by_green_context, (uintptr_t)handle) : NULL;
}

/* Blocks and marks that still point to the object from its earlier life find their work done. */
static void reset_progress(struct cg_stream *stream)
{
    stream->progress.done = stream->progress.sweep_queued_through = stream->progress.sweep_read_through = cg_core.tick;
}

static bool remember_handle(struct cg_stream *stream)
{
    static uint64_t threads;
    if (stream->green)
        return cg_map_put(&by_green_context, (uintptr_t)stream->green, stream);
    if (!stream->handle || stream->handle == CU_STREAM_LEGACY)
        return true;
    if (stream->handle != CU_STREAM_PER_THREAD)
        return cg_map_put(&by_handle, (uintptr_t)stream->handle, stream);
    stream->thread = cg_thread_number = cg_thread_number ? cg_thread_number : ++threads;
    return cg_map_put(&stream->context->per_thread_streams, stream->thread, stream);
}

static struct cg_stream *add(struct cg_stream made)
{
    struct cg_context *context = made.context;
    if (!cg_vector_reserve(&context->streams, 1))
        return NULL;
    struct cg_stream *stream = spare.count ? spare.items[--spare.count] : malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = made;
    stream->legacy = made.legacy ? made.legacy : stream;
    reset_progress(stream);
    context->streams.items[context->streams.count++] = stream;
    stream->destroyed = !remember_handle(stream);
    return stream->destroyed ? NULL : stream;
}

struct cg_stream *cg_stream_new(struct cg_stream *legacy, CUstream handle, bool blocking)
{
    return add((struct cg_stream){legacy->context, handle, legacy, .blocking = blocking, .marker = {.slot = -1}});
}

struct cg_stream *cg_legacy_stream_new(struct cg_context *context, CUcontext green)
{
    return add((struct cg_stream){context, CU_STREAM_LEGACY, NULL, green, .marker = {.slot = -1}});
}

static bool is_reachable(const struct cg_stream *stream)
{
    return !stream->destroyed && (!stream->thread || stream->thread == cg_thread_number);
}

/* The driver refuses to answer for a legacy stream while a stream that it waits for is being captured. */
static bool waits_for_capture(const struct cg_stream *legacy)
{
    CG_VECTOR_EACH (other, &legacy->context->streams) {
        CUstreamCaptureStatus status;
        if (*other != legacy && cg_legacy_waits_for(legacy, *other) && is_reachable(*other) &&
            cg_core.driver->cuStreamIsCapturing((*other)->handle, &status) == CUDA_SUCCESS &&
            status != CU_STREAM_CAPTURE_STATUS_NONE)
            return true;
    }
    return false;
}

bool cg_stream_is_capturing(const struct cg_stream *stream)
{
    if (!cg_core.open_captures || cg_stream_is_own(stream))
        return false;
    CUstreamCaptureStatus status;
    CG_SCOPE = stream == stream->legacy ? cg_stream_enter(stream) : (struct cg_context_scope){0};
    return (stream == stream->legacy && waits_for_capture(stream)) ||
           cg_core.driver->cuStreamIsCapturing(stream->handle, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool cg_stream_takes_work(const struct cg_stream *stream)
{
    return is_reachable(stream) && !cg_stream_is_capturing(stream);
}

void cg_stream_forget_handle(struct cg_stream *stream)
{
    if (stream->destroyed)
        return;
    if (stream->green)
        cg_map_remove(&by_green_context, (uintptr_t)stream->green);
    else if (stream->thread)
        cg_map_remove(&stream->context->per_thread_streams, stream->thread);
    else
        cg_map_remove(&by_handle, (uintptr_t)stream->handle);
    stream->destroyed = true;
}

void cg_stream_recycle(struct cg_stream *stream)
{
    cg_stream_forget_handle(stream);
    if (stream->end.event && !stream->context->closed)
        cg_core.driver->cuEventDestroy(stream->end.event);
    if (stream->backlog.event && !stream->context->closed)
        cg_core.driver->cuEventDestroy(stream->backlog.event);
    cg_vector_free(&stream->order.follows);
    cg_vector_free(&stream->backlog.stale);
    reset_progress(stream);
    (void)cg_vector_push(&spare, stream);
}

cg_tick cg_stream_note_work(struct cg_stream *stream, enum cg_work work)
{
    cg_tick tick = stream->progress.last_work = cg_next_tick();
    if (work == CG_OWN_WORK)
        stream->progress.last_update = tick;
    if (work == CG_KERNEL_WORK) {
        stream->progress.last_kernel = stream->context->last_kernel = tick;
        stream->progress.kernel_count++;
    }
    return tick;
}

void cg_stream_note_unchecked_kernel(struct cg_stream *stream)
{
    stream->progress.last_unchecked_kernel = stream->progress.last_kernel;
}

void cg_stream_note_table_kernel(struct cg_stream *stream)
{
    stream->progress.last_table_kernel = stream->progress.last_kernel;
}

bool cg_others_may_read_table(const struct cg_stream *stream)
{
    CG_VECTOR_EACH (other, &stream->context->streams)
        if (*other != stream && (*other)->progress.last_table_kernel > (*other)->progress.done)
            return true;
    return false;
}

bool cg_context_may_wait_for_host(const struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        if (cg_stream_may_wait_for_host(*stream))
            return true;
    return false;
}

void cg_stream_note_done(struct cg_stream *stream, cg_tick tick)
{
    CG_ASSERT(tick >= stream->progress.done && tick <= cg_core.tick);
    stream->progress.done = tick;
}

void cg_stream_note_sweep_queued(struct cg_stream *stream, cg_tick through)
{
    stream->progress.sweep_queued_through = cg_max(stream->progress.sweep_queued_through, through);
}

void cg_stream_note_sweeps_read(struct cg_stream *stream)
{
    stream->progress.sweep_read_through = cg_min(stream->progress.done, stream->progress.sweep_queued_through);
}
