#include "libguard/core/heap/blocks.h"

#include "libguard/core/heap/layout.h"
#include "libguard/core/heap/memory_pools.h"
#include "libguard/core/heap/outlines.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/canaries.h"
#include "libguard/core/mirror/table.h"
#include "libguard/core/mirror/textures.h"
#include "libguard/core/mirror/unwritten.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/graph_objects.h"
#include "libguard/core/state/registry.h"

void cg_freed_list_add(struct cg_freed_list *list, struct cg_block *block)
{
    cg_list_append(&list->blocks, &block->held.link);
    list->bytes += block->raw_size;
    list->count++;
    block->held.list = list;
}

void cg_freed_list_remove(struct cg_block *block)
{
    struct cg_freed_list *list = block->held.list;
    if (!list)
        return;
    cg_list_remove(&list->blocks, &block->held.link);
    list->bytes -= block->raw_size;
    list->count--;
    block->held.list = NULL;
}

/* For a block that has just left the registry. */
static void end_block(struct cg_block *block)
{
    cg_freed_list_remove(block);
    cg_layout_charge(block, 0);
    cg_memory_pool_refund(block);
    cg_history_add(block);
    if (block->is_in_graph)
        cg_core.last_free = cg_core.tick;
    cg_tables_note_change(block->low, block->high, block->stream);
    cg_block_set_canaries(block, CG_NO_CANARIES);
    if (!block->canaries.queued)
        cg_block_destroy(block);
}

static void remove_block(struct cg_block *block)
{
    cg_registry_remove(block);
    end_block(block);
}

static void retire_pieces(uint64_t start, uint64_t end)
{
    for (struct cg_block *piece; start < end && (piece = cg_piece_from(start)) && piece->low < end;) {
        start = piece->high;
        remove_block(piece);
    }
}

void cg_pieces_retire(uint64_t start, uint64_t end)
{
    cg_graph_objects_retire(start, end);
    retire_pieces(start, end);
}

void cg_block_retire(struct cg_block *block)
{
    if (block->kind != CG_BLOCK_PIECE)
        cg_pieces_retire(block->low, block->high);
    if (block->pool.replayed)
        cg_outlines_forget(block->low, block->high);
    remove_block(block);
}

void cg_block_abandon(struct cg_block *block)
{
    for (struct cg_block *piece = cg_piece_from(block->low); piece && piece->low < block->high;
         piece = cg_piece_from(piece->high))
        cg_block_orphan(piece);
    cg_block_orphan(block);
    cg_block_retire(block);
}

static void trim(struct cg_block *block, uint64_t high)
{
    struct cg_placement placement = cg_block_placement(block);
    placement.high = high;
    cg_block_place(block, placement);
}

/* If the driver hands out memory that an older block still claims, that block was freed by a call that we don't hook.
 */
static void evict_overlapping(struct cg_block *block)
{
    for (struct cg_block *old = cg_allocation_from(block->low); old && old->low < block->high;) {
        struct cg_block *next = cg_allocation_from(old->high);
        if (old->raw + old->raw_size <= block->low && old->low < block->low)
            trim(old, block->low); /* they share only the slack that we assumed after the older one */
        else if (old->low >= block->raw + block->raw_size)
            trim(block, old->low);
        else
            cg_block_abandon(old);
        old = next;
    }
}

/* A framework's new object mostly starts where an old one did, and then takes that one's place in the registry. */
static void register_piece(struct cg_block *piece)
{
    struct cg_block *old = cg_piece_from(piece->low);
    if (!old || old->low >= piece->high) {
        cg_registry_insert(piece);
        return;
    }
    retire_pieces(old->high, piece->high);
    cg_registry_replace_piece(old, piece);
    end_block(old);
}

void cg_block_add(struct cg_block *block)
{
    if (block->kind == CG_BLOCK_PIECE) {
        register_piece(block);
    } else {
        evict_overlapping(block);
        cg_registry_insert(block);
    }
    cg_tables_note_change(block->low, block->high, block->stream);
    if (!block->before && !block->after)
        return;
    if (block->kind == CG_BLOCK_PIECE && cg_stream_may_put_off_changes(block->stream))
        cg_block_put_off_guards(block);
    else
        cg_block_set_canaries(block, CG_IN_GUARDS);
}

static bool mark_unwritten(const struct cg_block *block)
{
    if (!cg_core.options.init_check)
        return false;
    bool is_filled = cg_unwritten_fill(block);
    cg_core.buffers_not_filled += !is_filled;
    return is_filled;
}

void cg_block_hand_out(const struct cg_block *block, bool is_unwritten)
{
    bool is_guarded = block->before || block->after || block->kind == CG_BLOCK_FENCE;
    ++*(is_guarded ? &cg_core.buffers_guarded : &cg_core.buffers_unguarded);
    if (is_unwritten && mark_unwritten(block))
        return;
    if (!cg_core.options.poison || block->held.is_elsewhere || !cg_context_works(block->context))
        return;
    cg_backlog_flush(block->stream);
    cg_canaries_fill_contents(block);
    if (cg_stream_is_own(block->stream))
        cg_own_stream_wait(block->context);
}

void cg_block_mark_freed(struct cg_block *block, cg_stack_id stack, enum cg_canaries wanted)
{
    block->died = cg_next_tick();
    cg_memory_pool_refund(block);
    if (block->is_in_graph || (cg_kind_is_ours(block->kind) && !block->pool.framework_owned))
        cg_core.last_free = block->died;
    block->freed_stack = stack;
    cg_textures_note_free(block);
    cg_tables_note_change(block->low, block->high, block->stream);
    cg_block_set_canaries(block, wanted);
}

bool cg_pieces_verify_and_retire(uint64_t start, uint64_t end)
{
    cg_pieces_retire(start, end);
    return cg_backlog_flush_pieces(start, end);
}
