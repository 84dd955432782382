#include "libguard/core/mirror/markers.h"

#include "libguard/core/mirror/batch.h"
#include "libguard/core/state/core.h"

/* A stream's queue in the driver has about 1,000 entries, and a marker takes one. Behind work that may be waiting for
 * the host, a full queue would block the host for ever. So there, only this many launches in a row get a marker, and
 * after those one in this many. */
#define MARKER_RATION 32U

bool cg_marker_write(const struct cg_stream *stream, int slot, uint32_t value)
{
    return cg_core.driver->cuStreamWriteValue32(stream->handle, cg_marker_address(stream->context, slot), value,
                                                CU_STREAM_WRITE_VALUE_DEFAULT) == CUDA_SUCCESS;
}

static bool take_marker_slot(struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    for (int slot = CG_GRAPH_MARKER + 1; stream->marker.slot < 0 && slot < CG_MARKERS; slot++) {
        if (!context->mailbox.marker_taken[slot]) {
            context->mailbox.marker_taken[slot] = true;
            context->mailbox.host->markers[slot] = (uint32_t)stream->progress.done;
            stream->marker.slot = slot;
        }
    }
    return stream->marker.slot >= 0;
}

bool cg_marker_has_passed(const struct cg_stream *stream, cg_tick tick)
{
    return tick <= stream->progress.done ||
           (stream->marker.slot >= 0 &&
            (int32_t)(__atomic_load_n(&stream->context->mailbox.host->markers[stream->marker.slot], __ATOMIC_RELAXED) -
                      (uint32_t)tick) >= 0);
}

static bool is_rationed(struct cg_stream *stream)
{
    cg_tick wait = cg_max(stream->order.last_host_wait, stream->order.last_opaque_wait);
    bool is_backed_up =
        !cg_marker_has_passed(stream, wait) && !cg_marker_has_passed(stream, stream->marker.last_queued);
    stream->marker.backed_up = is_backed_up ? stream->marker.backed_up + 1 : 0;
    return stream->marker.backed_up > MARKER_RATION && stream->marker.backed_up % MARKER_RATION &&
           cg_core.options.verify != CG_VERIFY_LAUNCH;
}

/* Driver 580 can deadlock if a thread ends after a stream memory operation on its default stream, while another thread
 * synchronises the context. So on such a stream, our update kernel writes the marker. */
static bool write_owed_marker(struct cg_stream *stream)
{
    if (stream->thread)
        return cg_batch_send_marker(stream);
    cg_tick launch = stream->marker.owed;
    stream->marker.owed = 0;
    return cg_marker_write(stream, stream->marker.slot, (uint32_t)launch);
}

bool cg_marker_after_launch(struct cg_stream *stream, cg_tick launch, bool may_wait)
{
    if (!take_marker_slot(stream) || is_rationed(stream))
        return false;
    stream->marker.last_queued = launch;
    stream->marker.owed = launch;
    return may_wait || write_owed_marker(stream);
}

void cg_marker_skip(struct cg_stream *stream, cg_tick launch)
{
    stream->marker.skipped = launch;
}

void cg_marker_owe_skipped(struct cg_stream *stream)
{
    if (stream->marker.skipped > cg_max(stream->marker.last_queued, stream->progress.done))
        cg_marker_after_launch(stream, stream->marker.skipped, true);
}

void cg_marker_before_launch(struct cg_stream *stream)
{
    if (stream->marker.owed > stream->progress.done && cg_context_works(stream->context))
        write_owed_marker(stream);
    stream->marker.owed = 0;
}

void cg_marker_release(struct cg_stream *stream)
{
    if (stream->marker.slot >= 0)
        stream->context->mailbox.marker_taken[stream->marker.slot] = false;
}
