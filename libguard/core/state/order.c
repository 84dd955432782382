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
    if (cg_core.tracks_order && stream->blocking)
        follow_tail(stream, stream->context->legacy);
    else if (cg_core.tracks_order)
        cg_order_note_wait(stream);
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
    return cg_map_get(&events, (uintptr_t)handle);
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

void cg_order_note_record(CUevent handle, struct cg_stream *stream)
{
    struct cg_event *event = event_for(handle);
    cg_order_note_work(stream);
    if (!event)
        return;
    event->context = stream->context;
    event->mark = (struct cg_mark){stream, stream->progress.last_work};
    event->is_opaque = stream->order.last_opaque_wait > stream->progress.done;
    event->follows.count = 0;
    CG_VECTOR_EACH (earlier, &stream->order.follows)
        event->is_opaque |= !add_mark(&event->follows, *earlier);
}

void cg_order_note_event_wait(CUevent handle, struct cg_stream *stream)
{
    const struct cg_event *event = cg_event_find(handle);
    cg_order_note_work(stream);
    if (event)
        follow(stream, event->mark, &event->follows, event->is_opaque);
    else
        cg_order_note_opaque_wait(stream);
}

void cg_order_note_use(uint64_t address, struct cg_use use)
{
    struct cg_block *block = cg_allocation_at(address);
    if (!block || block->died || address - block->start >= block->size)
        return;
    /* A kernel that was given host-visible memory may set a flag there, which the host polls in place of a sync. */
    if (block->kind == CG_BLOCK_PINNED || block->kind == CG_BLOCK_REGISTERED || block->kind == CG_BLOCK_MANAGED)
        cg_order_note_signal(use.stream);
    if (!cg_kind_is_ours(block->kind) || !block->stream || cg_stream_is_own(block->stream))
        return;
    CG_VECTOR_EACH (earlier, &block->order.uses) {
        if (earlier->stream == use.stream || earlier->tick <= earlier->stream->progress.done) {
            *earlier = use;
            return;
        }
    }
    (void)cg_vector_push(&block->order.uses, use);
}

bool cg_order_follows_use(const struct cg_stream *stream, const struct cg_use *use)
{
    if (use->stream == stream || use->tick <= use->stream->progress.done)
        return true;
    CG_VECTOR_EACH (mark, &stream->order.follows)
        if (mark->stream == use->stream && mark->tick >= use->tick)
            return true;
    return false;
}

void cg_order_note_free(struct cg_block *block, bool may_be_in_use)
{
    block->order.may_be_in_use = may_be_in_use;
    cg_vector_free(&block->order.uses);
}
