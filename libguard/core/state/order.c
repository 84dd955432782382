#include "libguard/core/state/order.h"

#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/modules/modules.h"

struct event {
    struct cg_context *context;
    struct cg_mark mark;
    cg_clock follows;
    bool is_opaque; /* it comes after a wait that we couldn't follow */
};

static struct cg_map events;
static bool is_tracked;

void cg_order_track(void)
{
    is_tracked = true;
}

bool cg_order_is_tracked(void)
{
    return is_tracked;
}

static bool is_done(struct cg_mark mark)
{
    return mark.tick <= mark.stream->done;
}

static bool add_mark(cg_clock *clock, struct cg_mark mark)
{
    if (is_done(mark))
        return true;
    struct cg_mark *unused = NULL;
    CG_VECTOR_EACH (known, clock) {
        if (known->stream == mark.stream) {
            known->tick = cg_max(known->tick, mark.tick);
            return true;
        }
        if (is_done(*known))
            unused = known;
    }
    if (unused)
        *unused = mark;
    return unused || cg_vector_push(clock, mark);
}

static void follow(struct cg_stream *stream, struct cg_mark mark, const cg_clock *clock, bool is_opaque)
{
    if (mark.stream == stream)
        return;
    stream->follows_changed_at = cg_next_tick();
    is_opaque |= !add_mark(&stream->follows, mark);
    CG_VECTOR_EACH (earlier, clock)
        is_opaque |= !add_mark(&stream->follows, *earlier);
    if (is_opaque)
        stream->last_opaque_wait = cg_core.tick;
}

static void follow_tail(struct cg_stream *stream, struct cg_stream *other)
{
    if (cg_stream_is_busy(other))
        follow(stream, (struct cg_mark){other, other->last_work}, &other->follows,
               other->last_opaque_wait > other->done);
}

/* The legacy stream and the blocking streams wait for each other. */
void cg_order_note_wait(struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    if (stream != context->legacy)
        return;
    CG_VECTOR_EACH (other, &context->streams)
        if ((*other)->blocking)
            follow_tail(stream, *other);
}

void cg_order_note_work(struct cg_stream *stream)
{
    if (is_tracked && stream->blocking)
        follow_tail(stream, stream->context->legacy);
    else if (is_tracked)
        cg_order_note_wait(stream);
    stream->last_work = cg_next_tick();
}

static void signal_followed(const struct cg_stream *stream)
{
    CG_VECTOR_EACH (earlier, &stream->follows)
        earlier->stream->last_signal = cg_max(earlier->stream->last_signal, earlier->tick);
}

void cg_order_note_signal(struct cg_stream *stream)
{
    stream->last_signal = cg_core.tick;
    signal_followed(stream);
}

static void reach(struct cg_mark mark, const cg_clock *clock)
{
    mark.stream->done = cg_max(mark.stream->done, mark.tick);
    CG_VECTOR_EACH (earlier, clock) {
        struct cg_stream *other = earlier->stream;
        /* Order through the legacy stream is noted before the work that makes it is queued, so a mark taken from
         * there may be early. That excuses a free, but memory that our kernels still touch is not reused on its word.
         */
        if (mark.stream != mark.stream->context->legacy && other->blocking && other->last_update > other->done)
            other->last_signal = cg_max(other->last_signal, earlier->tick);
        else
            other->done = cg_max(other->done, earlier->tick);
    }
}

void cg_order_stream_reached(struct cg_stream *stream, uint64_t tick)
{
    /* If another thread has used the stream since, the clock may hold marks that the wait didn't cover. */
    static const cg_clock none;
    bool is_covered = cg_max(stream->last_work, stream->follows_changed_at) <= tick;
    reach((struct cg_mark){stream, tick}, is_covered ? &stream->follows : &none);
    if (!is_covered)
        signal_followed(stream);
}

struct cg_context *cg_order_event_context(CUevent handle)
{
    const struct event *event = cg_map_get(&events, (uintptr_t)handle);
    return event && !event->context->closed ? event->context : NULL;
}

void cg_order_event_reached(CUevent handle)
{
    const struct event *event = cg_map_get(&events, (uintptr_t)handle);
    reach(event->mark, &event->follows);
}

static void forget_event(CUevent handle)
{
    struct event *event = cg_map_remove(&events, (uintptr_t)handle);
    if (event)
        cg_vector_free(&event->follows);
    free(event);
}

static struct event *event_for(CUevent handle)
{
    struct event *event = cg_map_get(&events, (uintptr_t)handle);
    if (!event && (event = calloc(1, sizeof *event)) && !cg_map_put(&events, (uintptr_t)handle, event)) {
        free(event);
        return NULL;
    }
    return event;
}

/* The stream, if the work that the program is about to queue on it is real and not captured. */
static struct cg_stream *working_stream(CUstream handle)
{
    struct cg_stream *stream = cg_stream_of(handle);
    return stream && !cg_stream_is_capturing(stream) ? stream : NULL;
}

void cg_event_recording(CUevent handle, CUstream stream_handle)
{
    cg_lock();
    struct cg_stream *stream = working_stream(stream_handle);
    struct event *event = stream ? event_for(handle) : NULL;
    if (stream) {
        /* Whoever waits for the event may use the stream's new buffers, and overwrite its old ones. */
        cg_backlog_flush(stream);
        cg_order_note_work(stream);
    }
    if (event) {
        event->context = stream->context;
        event->mark = (struct cg_mark){stream, stream->last_work};
        event->is_opaque = stream->last_opaque_wait > stream->done;
        event->follows.count = 0;
        CG_VECTOR_EACH (earlier, &stream->follows)
            event->is_opaque |= !add_mark(&event->follows, *earlier);
    } else {
        forget_event(handle);
    }
    cg_unlock();
}

void cg_event_awaited(CUevent handle, CUstream stream_handle)
{
    cg_lock();
    struct cg_stream *stream = working_stream(stream_handle);
    const struct event *event = cg_map_get(&events, (uintptr_t)handle);
    if (stream) {
        cg_order_note_work(stream);
        if (event)
            follow(stream, event->mark, &event->follows, event->is_opaque);
        else
            stream->last_opaque_wait = cg_core.tick;
    }
    cg_unlock();
}

void cg_event_destroyed(CUevent handle)
{
    cg_lock();
    forget_event(handle);
    cg_unlock();
}

void cg_stream_gets_opaque_work(CUstream handle, unsigned kinds)
{
    cg_lock();
    struct cg_stream *stream = working_stream(handle);
    if (stream) {
        cg_backlog_flush(stream);
        cg_order_note_work(stream);
        if (kinds & CG_WORK_SIGNALS)
            cg_order_note_signal(stream);
        if (kinds & CG_WORK_WAITS)
            stream->last_opaque_wait = cg_core.tick;
    }
    cg_unlock();
}

void cg_stream_destroying(CUstream handle)
{
    cg_lock();
    bool is_default = !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
    struct cg_stream *stream = is_default ? NULL : cg_stream_of(handle);
    if (stream) {
        if (cg_stream_takes_work(stream)) {
            cg_backlog_flush(stream);
            cg_stream_record_end(stream);
        }
        cg_stream_forget_handle(stream);
        cg_streams_tidy(stream->context);
    }
    cg_unlock();
}

void cg_capture_beginning(CUstream handle)
{
    cg_lock();
    const struct cg_stream *stream = cg_stream_of(handle);
    if (stream && cg_context_works(stream->context))
        cg_backlog_flush_all(stream->context);
    cg_core.open_captures++;
    cg_unlock();
}

void cg_capture_ended(void)
{
    cg_lock();
    cg_core.open_captures -= cg_core.open_captures > 0;
    cg_unlock();
}

void cg_order_note_use(uint64_t address, struct cg_use use)
{
    struct cg_block *block = cg_allocation_at(address);
    if (!block || block->died || address - block->start >= block->size)
        return;
    /* A kernel that can write where the host reads may be telling it that it has finished. */
    if (block->kind == CG_BLOCK_PINNED || block->kind == CG_BLOCK_REGISTERED || block->kind == CG_BLOCK_MANAGED)
        cg_order_note_signal(use.stream);
    if (!cg_block_is_ours(block) || !block->stream || cg_stream_is_own(block->stream))
        return;
    CG_VECTOR_EACH (earlier, &block->uses) {
        if (earlier->stream == use.stream || earlier->tick <= earlier->stream->done) {
            *earlier = use;
            return;
        }
    }
    (void)cg_vector_push(&block->uses, use);
}

static bool comes_after(const struct cg_stream *stream, const struct cg_use *use)
{
    if (use->stream == stream || use->tick <= use->stream->done)
        return true;
    CG_VECTOR_EACH (mark, &stream->follows)
        if (mark->stream == use->stream && mark->tick >= use->tick)
            return true;
    return false;
}

static void report_unordered_free(const struct cg_block *block, const struct cg_use *use, bool is_sure,
                                  cg_stack_id stack)
{
    struct cg_finding finding = {
        .severity = is_sure ? CG_SEVERITY_ERROR : CG_SEVERITY_WARNING,
        .kind = CG_KIND_USE_AFTER_FREE,
        .detector = CG_DETECTOR_API,
        .space = CG_SPACE_GLOBAL,
        .device = block->device,
        .api = "cuMemFreeAsync",
        .mangled = use->kernel ? use->kernel->mangled : NULL,
        .library = use->kernel ? use->kernel->library : NULL,
        .stack = use->stack,
        .allocation = cg_block_buffer(block),
        .note = "This work was given the buffer on one stream, and nothing orders the free on another stream after "
                "it. Record an event after the work, and have the freeing stream wait for that event.",
    };
    finding.allocation.freed = true;
    finding.allocation.freed_stack = stack;
    cg_submit(&finding);
}

void cg_order_check_free(struct cg_block *block, struct cg_stream *stream, cg_stack_id stack)
{
    cg_order_note_work(stream);
    CG_VECTOR_EACH (use, &block->uses) {
        if (comes_after(stream, use))
            continue;
        /* Poison would turn a race that the program usually wins into a wrong result, or spoil a correct one. */
        block->may_be_in_use = true;
        if (use->stream->last_signal >= use->tick || stream->last_opaque_wait >= use->tick)
            continue;
        block->explained = true;
        report_unordered_free(block, use, use->certain, stack);
    }
    cg_vector_free(&block->uses);
}

void cg_all_streams_get_opaque_work(void)
{
    cg_lock();
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        if (cg_context_works(context))
            cg_backlog_flush_all(context);
        CG_VECTOR_EACH (stream, &context->streams)
            (*stream)->last_signal = cg_core.tick;
    }
    cg_unlock();
}

bool cg_capture_is_open_on(CUstream handle)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return cg_core.driver->cuStreamIsCapturing(handle, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}
