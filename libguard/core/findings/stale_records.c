#include "libguard/core/findings/stale_records.h"

#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

static bool allows(const struct cg_past_block *block, const struct cg_device_record *record)
{
    return cg_range_holds(block->start, block->size, record->address, record->size) &&
           (!record->root || record->root - block->start <= block->size);
}

/* Whether the launch can't have seen a table in which the block was missing. A launch on the block's own stream sees
 * the table change exactly when the block does, unless another stream has rewritten that page. */
static bool knew_block(const struct cg_failed_check *check, struct cg_launch_cursor cursor,
                       const struct cg_past_block *block, bool saw_its_free)
{
    const struct cg_context *context = check->context;
    const struct cg_launch *launch = cursor.launch;
    if (launch->brings_bounds)
        return !cg_check_may_have_used_old_table(check, cursor);
    return launch->stream == block->stream && (saw_its_free || (!context->updates.several_ordered_streams &&
                                                                launch->tick > context->table.leaf_rewritten_at));
}

/* Any other launch may see an older or newer table, so a block that was alive at such a launch may hold the access. The
 * table never shows a free early, though. */
static bool was_alive_for_a_launch(const struct cg_failed_check *check, const struct cg_past_block *block)
{
    struct cg_bounds seen = check->record->bounds;
    bool saw_its_free = seen.end == seen.start && cg_past_has_bounds(block, seen);
    if (block->died && block->died < check->oldest_running)
        return false;
    if (saw_its_free && cg_kind_is_quarantined(block->kind) && !block->is_reported)
        return false;
    for (struct cg_launch_cursor cursor = {.context = check->context}; cg_launch_log_next(&cursor);) {
        const struct cg_launch *launch = cursor.launch;
        if (!knew_block(check, cursor, block, saw_its_free) && cg_launch_may_be_running(launch) &&
            cg_check_could_be_in(check, cursor.args, false) && cg_past_was_alive_at(block, launch->tick))
            return true;
    }
    return false;
}

/* A range of reserved addresses may be mapped sparsely, and indexed as one array. */
static bool spans_mappings(const struct cg_device_record *record, const struct cg_block *hit)
{
    const struct cg_block *source = cg_block_at(record->root);
    return hit->kind == CG_BLOCK_MAPPING && source && source->kind == CG_BLOCK_MAPPING &&
           cg_range_holds(hit->start, hit->size, record->address, record->size) && source != hit &&
           record->bounds.start == source->start;
}

static bool predates(const struct cg_block *block, cg_tick tick)
{
    return block && block->born < tick && !block->pool.has_had_pieces;
}

/* A block that the history has lost may have held the access, unless one block has owned that memory all along. */
static bool may_be_in_forgotten_block(const struct cg_failed_check *check)
{
    static bool has_warned;
    if (cg_history_reaches_back_to(check->oldest_running) ||
        predates(cg_block_at(check->record->address), check->oldest_running) ||
        predates(cg_block_at(check->record->root), check->oldest_running))
        return false;
    bool is_inexact = check->may_have_old_table || check->context->updates.several_ordered_streams ||
                      check->context->table.leaf_rewritten_at > check->oldest_running;
    if (is_inexact && !has_warned)
        cg_notice(0, "a stream lags so many frees behind the host that a failed check in it can't be judged");
    has_warned |= is_inexact;
    return is_inexact;
}

static bool was_piece_at(struct cg_bounds bounds, cg_tick tick)
{
    const struct cg_block *piece = cg_piece_at(bounds.start);
    if (piece && piece->born < tick)
        return piece->start == bounds.start && cg_block_end(piece) == bounds.end;
    const struct cg_past_block *past;
    for (size_t age = 0; (past = cg_history_at(age)); age++)
        if (cg_past_has_bounds(past, bounds) && cg_past_was_alive_at(past, tick))
            return true;
    return false;
}

/* A launch before or after a packed piece's life may have seen its bounds while an unseen object had the memory. */
static bool may_be_in_unseen_object(const struct cg_failed_check *check, const struct cg_block *segment)
{
    struct cg_bounds seen = check->record->bounds;
    struct cg_past_block any_piece = {.kind = CG_BLOCK_PIECE};
    if (segment->context == check->context)
        any_piece.stream = check->context->updates.ordered_stream;
    bool has_owner = false;
    for (struct cg_launch_cursor cursor = {.context = check->context}; cg_launch_log_next(&cursor);) {
        if (!cg_launch_may_be_running(cursor.launch) ||
            !cg_check_could_be_in(check, cursor.args, check->function->is_kernel))
            continue;
        if (was_piece_at(seen, cursor.launch->tick))
            has_owner = true;
        else if (!knew_block(check, cursor, &any_piece, false))
            return true;
    }
    return !has_owner;
}

/* With no room between objects, the start of one is the end of the one before, and a pointer that was moved back for
 * indices that start at 1 lies in that one's last bytes. */
static bool root_may_be_a_neighbours(const struct cg_failed_check *check, const struct cg_block *segment)
{
    const struct cg_device_record *record = check->record;
    if (!cg_range_holds(segment->start, segment->size, record->address, record->size))
        return false;
    if (record->type == CG_RECORD_WARNING && record->address >= record->bounds.end)
        return record->bounds.end - record->root <= CG_ROOT_SLACK;
    const struct cg_block *before = cg_piece_at(record->root - 1);
    bool has_gap = before && before->born < check->oldest_running && cg_block_end(before) < record->root;
    return record->root == record->bounds.start && record->address + record->size <= record->root && !has_gap;
}

static bool is_doubtful_in_packed_pool(const struct cg_failed_check *check)
{
    struct cg_bounds seen = check->record->bounds;
    const struct cg_block *segment = cg_allocation_at(seen.start);
    return segment && segment->pool.is_packed && seen.end != seen.start && seen.end - seen.start < segment->size &&
           (root_may_be_a_neighbours(check, segment) || may_be_in_unseen_object(check, segment));
}

static bool is_stale(const struct cg_failed_check *check)
{
    const struct cg_device_record *record = check->record;
    const struct cg_block *block = cg_block_at(record->address);
    const struct cg_block *blamed = cg_block_at(record->bounds.start);
    /* Variables lie side by side, so the root of one may be the end of another. They don't come and go. */
    if (block && blamed && block->kind == CG_BLOCK_MODULE && blamed->kind == CG_BLOCK_MODULE)
        return record->root == cg_block_end(block) &&
               cg_range_holds(block->start, block->size, record->address, record->size);
    if (block && spans_mappings(record, block))
        return true;
    /* The device saw an outline before it had grown. */
    const struct cg_block *outline = cg_outline_at(record->bounds.start);
    if (outline && cg_range_holds(outline->start, outline->size, record->address, record->size))
        return true;
    if (block) {
        struct cg_past_block now = cg_block_as_past(block);
        bool is_ordered = block->stream && !cg_stream_is_own(block->stream);
        /* A running kernel can be handed a new buffer through memory, and still use bounds that it read earlier. */
        bool is_current = !block->died && !is_ordered && block->kind != CG_BLOCK_PIECE && !block->pool.has_had_pieces;
        bool is_pool = (block->pool.has_had_pieces || block->pool.replayed) &&
                       (record->bounds.start != block->start || cg_latest_piece_with(record->bounds).born);
        if (allows(&now, record) && !is_pool && (is_current || was_alive_for_a_launch(check, &now)))
            return true;
    }
    const struct cg_past_block *past;
    for (size_t age = 0; (past = cg_history_at(age)); age++)
        if (allows(past, record) && was_alive_for_a_launch(check, past))
            return true;
    return may_be_in_forgotten_block(check);
}

bool cg_check_is_in_doubt(const struct cg_failed_check *check)
{
    return check->context->degraded || is_stale(check) || is_doubtful_in_packed_pool(check);
}
