#include "libguard/core/mirror/backlog.h"

#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/canaries.h"
#include "libguard/core/mirror/sites.h"
#include "libguard/core/mirror/table.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

/* Behind a kernel that fills the device, our updates can't start. Many more would fill the queue, and block the host.
 */
#define MAX_UNPROMPTED_UPDATES 64U
/* A written guard zone costs an update when its piece is freed, which a program that syncs at every small step would
 * feel. So after a burst of such frees, syncs write guard zones only while there is at most one in about 400 launches.
 */
#define GUARD_BURST UINT64_C(1024)
#define GUARD_OVERDRAFT 64U
#define TICKS_PER_GUARD 2048U

static struct cg_block *queued_block(struct cg_link *link)
{
    return CG_ITEM_OF(link, struct cg_block, canaries.link);
}

static void dequeue(struct cg_block *block)
{
    if (block->canaries.is_put_off)
        cg_list_remove(&block->stream->backlog.unguarded, &block->canaries.link);
    block->canaries.is_put_off = false;
    if (!block->canaries.queued)
        return;
    cg_list_remove(&block->stream->backlog.blocks, &block->canaries.link);
    block->stream->backlog.owed_guards -= block->canaries.wanted == CG_IN_GUARDS;
    block->canaries.queued = false;
}

void cg_block_set_canaries(struct cg_block *block, enum cg_canaries wanted)
{
    struct cg_context *context = block->context;
    dequeue(block);
    block->canaries.wanted = wanted;
    bool loses_guards = block->canaries.written == CG_IN_GUARDS && wanted != CG_IN_GUARDS;
    bool needs_writing = wanted != CG_NO_CANARIES && (block->canaries.written != wanted || block->blame.damaged);
    if (!cg_context_works(context) || (!loses_guards && !needs_writing))
        return;
    if (block->stream->context != context || block->stream->destroyed)
        block->stream = context->own;
    cg_list_append(&block->stream->backlog.blocks, &block->canaries.link);
    block->canaries.queued = context->updates.has_backlog = true;
    /* Nothing can reuse a quarantined block, so a stream of the program's need not check that one at once. */
    block->stream->backlog.owes_check |= loses_guards && (wanted != CG_THROUGHOUT || block->stream == context->own);
    uint64_t *debt = &block->stream->backlog.guard_debt;
    if (loses_guards && *debt < (GUARD_BURST + GUARD_OVERDRAFT) * TICKS_PER_GUARD)
        *debt += TICKS_PER_GUARD;
    block->stream->backlog.owed_guards += wanted == CG_IN_GUARDS;
}

/* Only its thread can queue work on a per-thread stream, and late work on a blocking one would wait for the legacy
 * stream's. */
bool cg_stream_may_put_off_changes(const struct cg_stream *stream)
{
    return stream->has_pieces && !cg_stream_is_own(stream) && !stream->thread && !stream->blocking;
}

void cg_block_put_off_guards(struct cg_block *piece)
{
    piece->canaries.wanted = CG_IN_GUARDS;
    piece->canaries.is_put_off = true;
    cg_list_append(&piece->stream->backlog.unguarded, &piece->canaries.link);
}

static void add_guards_born_after(struct cg_stream *stream, cg_tick tick)
{
    for (struct cg_block *piece; (piece = queued_block(stream->backlog.unguarded.last)) && piece->born > tick;)
        cg_block_set_canaries(piece, CG_IN_GUARDS);
}

void cg_backlog_add_put_off_guards(const struct cg_stream *stream)
{
    CG_VECTOR_EACH (owner, &stream->context->streams) {
        /* After a sync, the program may know that another stream is idle, and reuse its pieces while we write there. So
         * those wait for their own stream, whose next sync then has no ration. */
        add_guards_born_after(*owner, *owner == stream ? 0 : (*owner)->backlog.put_off_sent_at);
        if ((*owner)->backlog.unguarded.first)
            (*owner)->backlog.guard_debt = 0;
    }
}

void cg_block_set_stream(struct cg_block *block, struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    bool was_queued = block->canaries.queued || block->canaries.is_put_off;
    dequeue(block);
    block->stream = stream;
    block->canaries.stream_set_at = cg_next_tick();
    if (was_queued)
        cg_block_set_canaries(block, block->canaries.wanted);
    if (stream == context->own)
        return;
    if (!context->updates.ordered_stream)
        context->updates.ordered_stream = stream;
    context->updates.several_ordered_streams |= stream != context->updates.ordered_stream;
}

void cg_block_orphan(struct cg_block *block)
{
    dequeue(block);
    block->canaries.written = CG_NO_CANARIES;
    cg_block_forget_context(block);
}

void cg_backlog_discard(struct cg_stream *stream)
{
    for (struct cg_block *block; (block = queued_block(stream->backlog.blocks.first));) {
        dequeue(block);
        cg_block_destroy(block);
    }
}

/* Moves the queued pieces in the range to our own stream. Returns whether there were any. */
static bool claim_pieces(struct cg_stream *stream, uint64_t start, uint64_t end)
{
    bool any = false;
    for (struct cg_block *block = queued_block(stream->backlog.blocks.first), *next; block; block = next) {
        next = queued_block(block->canaries.link.next);
        if (block->kind != CG_BLOCK_PIECE || block->low >= end || block->high <= start)
            continue;
        any = true;
        if (!cg_stream_is_own(stream))
            cg_block_set_stream(block, stream->context->own);
    }
    return any;
}

bool cg_backlog_flush_pieces(uint64_t start, uint64_t end)
{
    bool any = false;
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        bool any_here = false;
        CG_VECTOR_EACH (stream, &context->streams)
            any_here |= claim_pieces(*stream, start, end);
        if (any_here)
            cg_backlog_flush(context->own);
        any |= any_here;
    }
    return any;
}

bool cg_block_may_change_on(const struct cg_block *block, const struct cg_stream *stream)
{
    struct cg_mark last = block->canaries.written_by;
    return !last.stream || cg_stream_is_own(last.stream) || cg_order_follows(stream, last);
}

/* A buffer may be freed on a stream that isn't ordered after our last update of it, which then has to wait. */
static bool is_due(const struct cg_block *block)
{
    return !block->link || block->kind == CG_BLOCK_PIECE || block->kind == CG_BLOCK_FENCE ||
           cg_block_may_change_on(block, block->stream);
}

static void flush_backlog(struct cg_stream *stream)
{
    /* Old guards are checked before new ones are written, as they may share bytes. */
    for (struct cg_link *link = stream->backlog.blocks.first; link; link = link->next)
        if (is_due(queued_block(link)))
            cg_canaries_verify_and_unlist(queued_block(link));
    for (struct cg_link *link = stream->backlog.blocks.first; link; link = link->next)
        if (is_due(queued_block(link)))
            cg_canaries_write(queued_block(link));
    cg_table_update(stream);
    cg_batch_end(stream);

    for (struct cg_block *block = queued_block(stream->backlog.blocks.first), *next; block; block = next) {
        next = queued_block(block->canaries.link.next);
        if (!is_due(block)) {
            stream->context->updates.has_backlog = true;
            continue;
        }
        dequeue(block);
        block->canaries.written_by = (struct cg_mark){stream, cg_core.tick};
        if (!block->link)
            cg_block_destroy(block);
    }
    stream->backlog.owes_check = false;
    if (!stream->backlog.blocks.first)
        stream->backlog.deferred_at = stream->backlog.is_held_back = 0;
}

bool cg_stream_has_backlog(const struct cg_stream *stream)
{
    return stream->backlog.blocks.first || stream->backlog.stale.count;
}

void cg_backlog_flush(struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    if (!cg_stream_has_backlog(context->own) && !cg_stream_has_backlog(stream) && !context->sites.to_read.count)
        return;
    CG_ON_STREAM(stream);
    cg_sites_read_counters(context);
    flush_backlog(context->own);
    if (stream != context->own)
        flush_backlog(stream);
}

static bool has_put_off(const struct cg_stream *stream, cg_tick last_launch)
{
    return cg_stream_may_put_off_changes(stream) && last_launch > stream->backlog.put_off_sent_at &&
           cg_context_works(stream->context) && cg_stream_takes_work(stream);
}

static void send_put_off(struct cg_stream *stream)
{
    cg_backlog_flush(stream);
    stream->backlog.put_off_sent_at = cg_core.tick;
}

void cg_backlog_send_put_off(struct cg_stream *stream, cg_tick last_launch)
{
    if (!has_put_off(stream, last_launch))
        return;
    cg_backlog_add_put_off_guards(stream);
    send_put_off(stream);
}

void cg_stream_hand_over_pieces(struct cg_stream *stream)
{
    if (stream->progress.last_kernel <= stream->progress.done || !has_put_off(stream, stream->progress.last_kernel))
        return;
    uint64_t *debt = &stream->backlog.guard_debt;
    *debt -= cg_min(*debt, cg_core.tick - stream->backlog.put_off_sent_at);
    if (*debt < GUARD_BURST * TICKS_PER_GUARD)
        add_guards_born_after(stream, 0);
    send_put_off(stream);
}

bool cg_backlog_can_wait_for_launch(const struct cg_context *context)
{
    /* A launch in another context doesn't flush this one's backlog. */
    if (context->sites.to_read.count || cg_contexts->next)
        return false;
    CG_VECTOR_EACH (stream, &context->streams)
        if ((*stream)->backlog.owes_check || (*stream)->backlog.owed_guards ||
            (*stream != context->own && cg_stream_has_backlog(*stream)))
            return false;
    return true;
}

bool cg_backlog_has_only_bounds_of_pools(const struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        if (cg_stream_has_backlog(*stream) && (!cg_stream_may_put_off_changes(*stream) ||
                                               (*stream)->backlog.blocks.first || (*stream)->backlog.deferred_at))
            return false;
    return !context->sites.to_read.count;
}

void cg_backlog_flush_all(struct cg_context *context)
{
    if (!context->updates.has_backlog)
        return;
    context->updates.has_backlog = false;
    cg_backlog_flush(context->own);
    CG_VECTOR_EACH (stream, &context->streams) {
        if (!cg_stream_has_backlog(*stream))
            continue;
        if ((!(*stream)->backlog.deferred_at || (*stream)->has_pieces) && cg_stream_takes_work(*stream))
            cg_backlog_flush(*stream);
        else
            context->updates.has_backlog = true;
    }
}

void cg_backlog_send_to_running_kernels(struct cg_context *context)
{
    if (!cg_stream_has_backlog(context->own) || !cg_context_works(context) || !cg_context_may_run_kernels(context))
        return;
    if (context->updates.unprompted == MAX_UNPROMPTED_UPDATES) {
        CG_IN_CONTEXT(context);
        if (cg_core.driver->cuStreamQuery(context->own->handle) != CUDA_SUCCESS)
            return;
        context->updates.unprompted = 0;
    }
    context->updates.unprompted++;
    cg_backlog_flush(context->own);
}

void cg_backlog_move(struct cg_stream *from, struct cg_stream *to)
{
    while (from->backlog.blocks.first)
        cg_block_set_stream(queued_block(from->backlog.blocks.first), to);
    from->backlog.owes_check = false;
    from->backlog.deferred_at = from->backlog.is_held_back = 0;
    cg_table_move_changes(from, to);
}

static bool has_ended(const struct cg_stream *stream)
{
    return stream && stream->has_pieces && stream->destroyed && !cg_stream_is_busy(stream);
}

void cg_backlog_adopt_pieces(struct cg_context *context)
{
    bool any = false;
    CG_VECTOR_EACH (stream, &context->streams)
        any |= has_ended(*stream);
    for (struct cg_block *piece = any ? cg_piece_from(0) : NULL; piece; piece = cg_piece_from(piece->high))
        if (piece->context == context && has_ended(piece->stream))
            cg_block_set_stream(piece, context->own);
    for (struct cg_block *block = any ? cg_allocation_from(0) : NULL; block; block = cg_allocation_from(block->high))
        if (block->context == context && has_ended(block->stream))
            cg_block_set_stream(block, context->own);
    CG_VECTOR_EACH (stream, &context->streams) {
        if (has_ended(*stream)) {
            cg_backlog_move(*stream, context->own);
            (*stream)->has_pieces = false;
        }
    }
}
