#include "libguard/core/state/order.h"

#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

static struct cg_map events;

static bool is_done(struct cg_mark mark)
{
    return mark.tick <= mark.stream->progress.done;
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
    stream->order.follows_changed_at = cg_next_tick();
    is_opaque |= !add_mark(&stream->order.follows, mark);
    CG_VECTOR_EACH (earlier, clock)
        is_opaque |= !add_mark(&stream->order.follows, *earlier);
    if (is_opaque)
        stream->order.last_opaque_wait = cg_core.tick;
}

static void follow_tail(struct cg_stream *stream, struct cg_stream *other)
{
    if (cg_stream_is_busy(other))
        follow(stream, (struct cg_mark){other, other->progress.last_work}, &other->order.follows,
               other->order.last_opaque_wait > other->progress.done);
}

void cg_order_note_work(struct cg_stream *stream)
{
    if (stream->blocking)
        follow_tail(stream, stream->legacy);
    for (size_t index = 0; stream == stream->legacy && index < stream->context->streams.count; index++)
        if (cg_legacy_waits_for(stream, stream->context->streams.items[index]))
            follow_tail(stream, stream->context->streams.items[index]);
    cg_stream_note_work(stream, CG_OTHER_WORK);
}

void cg_order_note_signal_through(struct cg_mark mark)
{
    mark.stream->order.last_signal = cg_max(mark.stream->order.last_signal, mark.tick);
}

void cg_order_note_signal(struct cg_stream *stream)
{
    stream->order.last_signal = cg_core.tick;
    CG_VECTOR_EACH (earlier, &stream->order.follows)
        cg_order_note_signal_through(*earlier);
}

void cg_order_note_opaque_wait(struct cg_stream *stream)
{
    stream->order.last_opaque_wait = cg_core.tick;
}

const struct cg_event *cg_event_find(CUevent handle)
{
    const struct cg_event *event = cg_map_get(&events, (uintptr_t)handle);
    return event && event->context && !event->is_shared ? event : NULL;
}

void cg_event_forget(CUevent handle)
{
    struct cg_event *event = cg_map_remove(&events, (uintptr_t)handle);
    if (event)
        cg_vector_free(&event->follows);
    free(event);
}

static struct cg_event *event_for(CUevent handle)
{
    struct cg_event *event = cg_map_get(&events, (uintptr_t)handle);
    if (!event && (event = calloc(1, sizeof *event)) && !cg_map_put(&events, (uintptr_t)handle, event)) {
        free(event);
        return NULL;
    }
    return event;
}

static void add_tail(struct cg_event *event, struct cg_stream *stream)
{
    event->is_opaque |= stream->order.last_opaque_wait > stream->progress.done;
    CG_VECTOR_EACH (earlier, &stream->order.follows)
        event->is_opaque |= !add_mark(&event->follows, *earlier);
}

void cg_order_note_record(CUevent handle, struct cg_stream *stream, bool whole_context)
{
    struct cg_event *event = event_for(handle);
    if (whole_context)
        cg_stream_note_work(stream, CG_OTHER_WORK);
    else
        cg_order_note_work(stream);
    /* Whoever waits for an event that we can't keep track of must not be blamed for an unordered free. */
    if (!event || event->is_shared)
        cg_order_note_signal(stream);
    if (!event)
        return;
    event->context = stream->context;
    event->mark = (struct cg_mark){stream, stream->progress.last_work};
    event->recorded_at = UINT64_MAX;
    event->is_opaque = false;
    event->follows.count = 0;
    add_tail(event, stream);
    CG_VECTOR_EACH (other, &stream->context->streams) {
        if (!whole_context)
            break;
        if (!cg_stream_is_within(*other, stream))
            continue;
        event->is_opaque |= !add_mark(&event->follows, (struct cg_mark){*other, (*other)->progress.last_work});
        add_tail(event, *other);
    }
}

void cg_order_note_record_made(CUevent handle, bool has_succeeded)
{
    struct cg_event *event = cg_map_get(&events, (uintptr_t)handle);
    if (event && has_succeeded)
        event->recorded_at = cg_next_tick();
    else if (event)
        event->context = NULL;
}

void cg_order_note_shared_event(CUevent handle)
{
    struct cg_event *event = event_for(handle);
    if (!event)
        return;
    event->is_shared = true;
    if (!event->context)
        return;
    cg_order_note_signal_through(event->mark);
    CG_VECTOR_EACH (earlier, &event->follows)
        cg_order_note_signal_through(*earlier);
}

void cg_order_note_event_wait(CUevent handle, struct cg_stream *stream)
{
    const struct cg_event *event = cg_event_find(handle);
    if (event)
        follow(stream, event->mark, &event->follows, event->is_opaque);
    else
        cg_order_note_opaque_wait(stream);
}

void cg_order_note_context_wait(CUevent handle, struct cg_stream *legacy)
{
    CG_VECTOR_EACH (stream, &legacy->context->streams)
        if (cg_stream_is_within(*stream, legacy) && !(*stream)->destroyed)
            cg_order_note_event_wait(handle, *stream);
    legacy->order.last_context_wait = cg_core.tick;
}

void cg_order_note_new_stream(struct cg_stream *stream)
{
    stream->order.last_opaque_wait =
        cg_max(stream->legacy->order.last_context_wait, stream->context->legacy->order.last_context_wait);
}

static bool note_use_of(struct cg_block *block, struct cg_use use)
{
    struct cg_use *unused = NULL;
    CG_VECTOR_EACH (earlier, &block->order.uses) {
        if (earlier->stream == use.stream && earlier->tick == use.tick && (earlier->certain || !use.certain))
            return false;
        if (earlier->stream == use.stream || (!unused && earlier->tick <= earlier->stream->progress.done))
            unused = earlier;
    }
    if (unused)
        *unused = use;
    return unused || cg_vector_push(&block->order.uses, use);
}

static void note_pinned_copy(struct cg_stream *stream)
{
    stream->order.last_pinned_copy = cg_core.tick;
    CG_VECTOR_EACH (earlier, &stream->order.follows)
        earlier->stream->order.last_pinned_copy = cg_max(earlier->stream->order.last_pinned_copy, earlier->tick);
}

void cg_order_note_piece_use(struct cg_block *piece, struct cg_use use)
{
    note_use_of(piece, use);
}

void cg_order_note_rival(struct cg_block *piece, bool has_rival)
{
    piece->order.has_rival = has_rival;
}

bool cg_order_note_use(uint64_t address, const struct cg_use *use)
{
    struct cg_block *block = cg_allocation_at(address);
    /* A copy to or from ordinary memory may block the host until the stream gets there. */
    if (!block && !use->kernel)
        cg_order_note_signal(use->stream);
    if (!block || block->died || address - block->start >= block->size)
        return !block && !use->kernel;
    /* Work that is given host-visible memory may set a flag there, which the host polls in place of a sync. A kernel
     * may also poll a flag there that the host sets. */
    bool is_on_host = block->kind == CG_BLOCK_PINNED || block->kind == CG_BLOCK_REGISTERED || block->held.is_elsewhere;
    bool signals = is_on_host || block->kind == CG_BLOCK_MANAGED;
    if (is_on_host && !use->kernel)
        note_pinned_copy(use->stream);
    else if (signals)
        cg_order_note_signal(use->stream);
    if (is_on_host && use->kernel)
        use->stream->order.last_host_wait = use->tick;
    return (cg_kind_is_ours(block->kind) && !block->pool.framework_owned && note_use_of(block, *use)) || signals;
}

bool cg_order_follows(const struct cg_stream *stream, struct cg_mark work)
{
    if (work.stream == stream || is_done(work))
        return true;
    CG_VECTOR_EACH (mark, &stream->order.follows)
        if (mark->stream == work.stream && mark->tick >= work.tick)
            return true;
    return false;
}

void cg_order_note_free(struct cg_block *block, bool may_be_in_use)
{
    block->order.may_be_in_use = may_be_in_use;
    cg_vector_free(&block->order.uses);
}
