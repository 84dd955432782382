#include "libguard/core/calls/ordering.h"

#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/deferred.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/streams.h"

/* The stream, if the work that the program is about to queue on it is real and not captured. */
static struct cg_stream *working_stream(CUstream handle)
{
    struct cg_stream *stream = cg_stream_of(handle);
    return stream && !cg_stream_is_capturing(stream) ? stream : NULL;
}

void cg_event_recording(CUevent handle, CUstream stream_handle)
{
    CG_LOCK_BLOCK();
    struct cg_stream *stream = working_stream(stream_handle);
    if (stream) {
        /* Whoever waits for the event may use the stream's new buffers, and overwrite its old ones. */
        cg_deferred_publish(stream);
        cg_order_note_record(handle, stream, false);
    } else {
        cg_event_forget(handle);
    }
}

CUresult cg_event_recorded(CUevent handle, CUresult result)
{
    CG_LOCK_BLOCK();
    cg_order_note_record_made(handle, result == CUDA_SUCCESS);
    return result;
}

void cg_event_awaited(CUevent handle, CUstream stream_handle)
{
    CG_LOCK_BLOCK();
    struct cg_stream *stream = working_stream(stream_handle);
    if (stream) {
        cg_deferred_send_for_work(stream);
        cg_order_note_work(stream);
        cg_order_note_event_wait(handle, stream);
    }
}

void cg_context_event_recording(CUevent handle, CUcontext context)
{
    CG_LOCK_BLOCK();
    struct cg_stream *legacy = cg_legacy_stream_of(context);
    if (!legacy) {
        cg_event_forget(handle);
        return;
    }
    CG_VECTOR_EACH (stream, &legacy->context->streams)
        if (cg_stream_is_within(*stream, legacy) && cg_stream_takes_work(*stream))
            cg_deferred_publish(*stream);
    cg_order_note_record(handle, legacy, true);
}

void cg_context_event_awaited(CUevent handle, CUcontext context)
{
    CG_LOCK_BLOCK();
    struct cg_stream *legacy = cg_legacy_stream_of(context);
    if (legacy)
        cg_order_note_context_wait(handle, legacy);
}

void cg_event_shared(CUevent handle)
{
    CG_LOCK_BLOCK();
    cg_order_note_shared_event(handle);
}

void cg_event_destroyed(CUevent handle)
{
    CG_LOCK_BLOCK();
    cg_event_forget(handle);
}

void cg_stream_gets_opaque_work(CUstream handle, unsigned kinds)
{
    CG_LOCK_BLOCK();
    struct cg_stream *stream = working_stream(handle);
    if (stream) {
        cg_deferred_publish(stream);
        cg_order_note_work(stream);
        if (kinds & CG_WORK_SIGNALS)
            cg_order_note_signal(stream);
        if (kinds & CG_WORK_WAITS)
            cg_order_note_opaque_wait(stream);
    }
}

void cg_stream_destroying(CUstream handle)
{
    CG_LOCK_BLOCK();
    struct cg_stream *stream = cg_is_default_stream(handle) ? NULL : cg_stream_of(handle);
    if (stream) {
        cg_stream_end(stream);
        cg_streams_tidy(stream->context);
    }
}

void cg_thread_streams_ending(bool may_call_driver)
{
    CG_LOCK_BLOCK();
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        struct cg_stream *stream = context->closing ? NULL : cg_stream_find(context->legacy, CU_STREAM_PER_THREAD);
        if (stream && !may_call_driver) {
            cg_stream_forget_handle(stream);
        } else if (stream && cg_stream_takes_work(stream)) {
            cg_stream_record_end(stream);
            cg_streams_tidy(context);
        }
    }
    if (!may_call_driver)
        cg_thread_number = 0;
}

void cg_capture_beginning(CUstream handle)
{
    CG_LOCK_BLOCK();
    const struct cg_stream *stream = cg_stream_of(handle);
    if (stream && cg_context_works(stream->context))
        cg_backlog_flush_all(stream->context);
    cg_core.open_captures++;
}

void cg_capture_ended(void)
{
    CG_LOCK_BLOCK();
    cg_core.open_captures -= cg_core.open_captures > 0;
}

bool cg_capture_is_open_on(CUstream handle)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return cg_core.driver->cuStreamIsCapturing(handle, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}
