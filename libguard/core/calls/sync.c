#include "libguard/core/calls/sync.h"

#include "libguard/core/findings/progress.h"
#include "libguard/core/findings/records.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/streams.h"

struct cg_sync cg_sync_context_begin(CUcontext handle)
{
    CG_LOCK_BLOCK();
    struct cg_stream *legacy = cg_legacy_stream_of(handle);
    if (legacy && legacy->green)
        return (struct cg_sync){legacy->context, legacy, cg_core.tick, .is_green_context = true};
    return legacy ? cg_wait_begin(legacy->context, NULL) : (struct cg_sync){0};
}

struct cg_sync cg_sync_stream_begin(CUstream handle)
{
    CG_LOCK_BLOCK();
    struct cg_stream *stream = cg_stream_of(handle);
    return stream && !cg_stream_is_capturing(stream) ? cg_wait_begin(stream->context, stream) : (struct cg_sync){0};
}

CUresult cg_sync_end(struct cg_sync sync, CUresult result)
{
    if (sync.context) {
        CG_LOCK_BLOCK();
        cg_wait_end(sync, result == CUDA_SUCCESS);
    }
    return result;
}

CUresult cg_sync_end_if_idle(struct cg_sync sync, CUresult result)
{
    if (!sync.context || result != CUDA_SUCCESS)
        return result;
    CG_LOCK_BLOCK();
    /* The earlier work has finished even if the copy hasn't, but proving that would cost an event for every copy. */
    cg_wait_end(sync, !sync.context->closed && cg_stream_is_idle_now(sync.stream));
    return result;
}

cg_tick cg_sync_event_begin(void)
{
    CG_LOCK_BLOCK();
    return cg_core.tick;
}

CUresult cg_sync_event_end(CUevent handle, cg_tick began, CUresult result, bool sweeps)
{
    if (result != CUDA_SUCCESS)
        return result;
    CG_LOCK_BLOCK();
    const struct cg_event *event = cg_event_find(handle);
    struct cg_context *context =
        event && !event->context->closed && event->recorded_at <= began ? event->context : NULL;
    if (context) {
        cg_records_read(context);
        cg_progress_event_reached(event);
    }
    if (context && sweeps)
        cg_sweep_if_due(context, false);
    return result;
}

CUresult cg_query_stream(CUstream handle, PFN_cuStreamQuery_v2000 real)
{
    cg_lock();
    struct cg_stream *stream = cg_stream_of(handle);
    if (stream)
        cg_stream_hand_over_pieces(stream);
    cg_tick tick = cg_core.tick;
    cg_unlock();
    CUresult result = real(handle);
    if (result == CUDA_SUCCESS && stream) {
        cg_lock();
        cg_records_read(stream->context);
        cg_progress_stream_reached(stream, tick);
        cg_unlock();
    }
    return result;
}
