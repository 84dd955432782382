#include "libguard/core/mirror/backlog.h"

#include "libguard/core/heap/layout.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/canaries.h"
#include "libguard/core/mirror/sites.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/history.h"
#include "libguard/core/state/registry.h"

static struct cg_block *queued_block(struct cg_link *link)
{
    return CG_ITEM_OF(link, struct cg_block, backlog);
}

static void dequeue(struct cg_block *block)
{
    if (!block->queued)
        return;
    cg_list_remove(&block->stream->backlog, &block->backlog);
    block->stream->owed_guards -= block->wanted == CG_IN_GUARDS;
    block->queued = false;
}

void cg_block_set_canaries(struct cg_block *block, enum cg_canaries wanted)
{
    struct cg_context *context = block->context;
    dequeue(block);
    block->wanted = wanted;
    bool loses_guards = block->written == CG_IN_GUARDS && wanted != CG_IN_GUARDS;
    bool needs_writing = wanted != CG_NO_CANARIES && (block->written != wanted || block->damaged);
    if (!cg_context_works(context) || (!loses_guards && !needs_writing))
        return;
    if (block->stream->context != context || block->stream->destroyed)
        block->stream = context->own;
    cg_list_append(&block->stream->backlog, &block->backlog);
    block->queued = context->has_backlog = true;
    block->stream->owes_check |= loses_guards;
    block->stream->owed_guards += wanted == CG_IN_GUARDS;
}

void cg_block_set_stream(struct cg_block *block, struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    bool was_queued = block->queued;
    dequeue(block);
    block->stream = stream;
    if (was_queued)
        cg_block_set_canaries(block, block->wanted);
    if (stream == context->own)
        return;
    if (!context->ordered_stream)
        context->ordered_stream = stream;
    context->several_ordered_streams |= stream != context->ordered_stream;
}

static void remove_block(struct cg_block *block)
{
    cg_freed_list_remove(block);
    cg_layout_refund(block);
    cg_registry_remove(block);
    cg_history_add(block);
    cg_tables_note_change(block->low, block->high, block->stream);
    cg_block_set_canaries(block, CG_NO_CANARIES);
    if (!block->queued)
        cg_block_destroy(block);
}

void cg_pieces_retire(uint64_t start, uint64_t end)
{
    for (struct cg_block *piece; (piece = cg_piece_from(start)) && piece->low < end;) {
        start = piece->high;
        remove_block(piece);
        if (start >= end)
            break;
    }
}

void cg_block_retire(struct cg_block *block)
{
    if (block->kind != CG_BLOCK_PIECE)
        cg_pieces_retire(block->low, block->high);
    remove_block(block);
}

void cg_block_orphan(struct cg_block *block)
{
    dequeue(block);
    block->written = CG_NO_CANARIES;
    block->damaged = true;
    block->stream = NULL;
    block->context = NULL;
}

void cg_block_abandon(struct cg_block *block)
{
    for (struct cg_block *piece = cg_piece_from(block->low); piece && piece->low < block->high;
         piece = cg_piece_from(piece->high))
        cg_block_orphan(piece);
    cg_block_orphan(block);
    cg_block_retire(block);
}

/* The driver has handed out memory that we still had on record, so it went by a way that we don't see. */
static void evict_overlapping(struct cg_block *block)
{
    for (struct cg_block *old = cg_allocation_from(block->low); old && old->low < block->high;) {
        struct cg_block *next = cg_allocation_from(old->high);
        if (old->raw + old->raw_size <= block->low && old->low < block->low)
            old->high = block->low; /* only our guess at its slack was wrong */
        else if (old->low >= block->raw + block->raw_size)
            block->high = old->low;
        else
            cg_block_abandon(old);
        old = next;
    }
}

void cg_block_add(struct cg_block *block)
{
    if (block->kind == CG_BLOCK_PIECE)
        cg_pieces_retire(block->low, block->high);
    else
        evict_overlapping(block);
    cg_registry_insert(block);
    cg_tables_note_change(block->low, block->high, block->stream);
    if (block->before || block->after)
        cg_block_set_canaries(block, CG_IN_GUARDS);
}

void cg_block_hand_out(const struct cg_block *block)
{
    bool is_guarded = block->before || block->after || block->kind == CG_BLOCK_FENCE;
    ++*(is_guarded ? &cg_core.buffers_guarded : &cg_core.buffers_unguarded);
    if (!cg_core.options.poison || !cg_context_works(block->context))
        return;
    cg_backlog_flush(block->stream);
    cg_canaries_fill_contents(block);
    if (cg_stream_is_own(block->stream))
        cg_own_stream_wait(block->context);
}

void cg_block_mark_freed(struct cg_block *block, cg_stack_id stack, enum cg_canaries wanted)
{
    block->died = cg_next_tick();
    if (cg_block_is_ours(block) && !block->framework_owned)
        cg_core.last_free = block->died;
    block->freed_stack = stack;
    cg_tables_note_change(block->low, block->high, block->stream);
    cg_block_set_canaries(block, wanted);
}

static bool claim_pieces(struct cg_stream *stream, uint64_t start, uint64_t end)
{
    bool any = false;
    for (struct cg_block *block = queued_block(stream->backlog.first), *next; block; block = next) {
        next = queued_block(block->backlog.next);
        if (block->kind != CG_BLOCK_PIECE || block->low >= end || block->high <= start)
            continue;
        any = true;
        if (!cg_stream_is_own(stream))
            cg_block_set_stream(block, stream->context->own);
    }
    return any;
}

bool cg_pieces_verify_and_retire(uint64_t start, uint64_t end)
{
    bool any = false;
    cg_pieces_retire(start, end);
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

static void flush_backlog(struct cg_stream *stream)
{
    /* Old guards are checked before new ones are written, as they may share bytes. */
    for (struct cg_link *link = stream->backlog.first; link; link = link->next)
        cg_canaries_verify_and_unlist(queued_block(link));
    for (struct cg_link *link = stream->backlog.first; link; link = link->next)
        cg_canaries_write(queued_block(link));
    cg_table_update(stream);
    cg_batch_end(stream);

    for (struct cg_block *block; (block = queued_block(stream->backlog.first));) {
        dequeue(block);
        block->written_at = cg_core.tick;
        if (!block->registered)
            cg_block_destroy(block);
    }
    stream->owes_check = false;
}

static bool has_backlog(const struct cg_stream *stream)
{
    return stream->backlog.first || stream->stale.count;
}

void cg_backlog_flush(struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    if (!has_backlog(context->own) && !has_backlog(stream) && !context->sites_to_read.count)
        return;
    struct cg_context_scope scope = cg_context_enter(context);
    cg_sites_read_counters(context);
    flush_backlog(context->own);
    if (stream != context->own)
        flush_backlog(stream);
    cg_context_leave(scope);
}

bool cg_backlog_can_wait_for_launch(const struct cg_context *context)
{
    /* A launch in another context doesn't flush this one's backlog. */
    if (context->sites_to_read.count || cg_contexts->next)
        return false;
    CG_VECTOR_EACH (stream, &context->streams)
        if ((*stream)->owes_check || (*stream)->owed_guards || (*stream != context->own && has_backlog(*stream)))
            return false;
    return true;
}

void cg_backlog_flush_all(struct cg_context *context)
{
    if (!context->has_backlog)
        return;
    context->has_backlog = false;
    cg_backlog_flush(context->own);
    CG_VECTOR_EACH (stream, &context->streams) {
        if (!has_backlog(*stream))
            continue;
        if (cg_stream_takes_work(*stream))
            cg_backlog_flush(*stream);
        else
            context->has_backlog = true;
    }
}
