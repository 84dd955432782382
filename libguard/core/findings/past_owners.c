#include "libguard/core/findings/past_owners.h"

#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/registry.h"

static bool covers(const struct cg_past_block *piece, uint64_t address, cg_tick launched)
{
    return piece->kind == CG_BLOCK_PIECE && address - piece->start < piece->size + piece->after &&
           piece->born < launched;
}

/* The last piece to get this address before that launch. It is all zeros if none did. */
static struct cg_past_block last_piece_before(uint64_t address, cg_tick launched)
{
    const struct cg_block *block = cg_piece_at(address);
    struct cg_past_block now = block ? cg_block_as_past(block) : (struct cg_past_block){0};
    const struct cg_past_block *piece = &now;
    for (size_t age = 0; piece && !covers(piece, address, launched); age++)
        piece = cg_history_at(age);
    return piece ? *piece : (struct cg_past_block){0};
}

struct cg_past_block cg_owner_at(uint64_t address, cg_tick launched)
{
    struct cg_past_block owner = last_piece_before(address, launched);
    const struct cg_block *allocation = cg_allocation_at(address);
    if ((!owner.born || !cg_past_was_alive_at(&owner, launched)) && allocation)
        owner = cg_block_as_past(allocation);
    return cg_past_was_alive_at(&owner, launched) ? owner : (struct cg_past_block){0};
}

/* The buffer that had been freed there before the launch, or all zeros. Another stream may not have reached the free.
 */
static struct cg_past_block freed_before(uint64_t address, cg_tick launched, const struct cg_stream *stream)
{
    const struct cg_block *allocation = cg_allocation_at(address);
    if (!allocation)
        return (struct cg_past_block){0};
    /* A piece stays in the registry only until its memory is handed out again, by any route. */
    const struct cg_block *piece = cg_piece_at(address);
    struct cg_past_block freed = cg_block_shows_all_objects(allocation) ? last_piece_before(address, launched)
                                                                        : cg_block_as_past(piece ? piece : allocation);
    bool is_reached = freed.stream == stream || (freed.stream && cg_stream_is_own(freed.stream));
    return freed.died && freed.died < launched && freed.born >= allocation->born && is_reached
               ? freed
               : (struct cg_past_block){0};
}

bool cg_judge_without_list(const struct cg_failed_check *check, struct cg_device_record *record)
{
    /* The label has the low half of the launch's tick. */
    cg_tick launched = cg_core.tick - (uint32_t)(cg_core.tick - record->passed.number);
    struct cg_launch_cursor source = cg_check_likeliest_launch(check);
    struct cg_past_block owner = cg_owner_at(record->address, launched);
    struct cg_past_block freed = freed_before(record->address, launched, source.launch ? source.launch->stream : NULL);
    record->bounds = freed.born ? (struct cg_bounds){freed.start, freed.start}
                                : (struct cg_bounds){owner.start, owner.start + owner.size};
    if (record->type == CG_RECORD_MISALIGNED || freed.born ||
        (owner.born && !cg_range_holds(owner.start, owner.size, record->address, record->size)))
        return true;
    struct cg_kernel_history *history = source.launch ? cg_kernel_history_of(source.args->kernel) : NULL;
    if (history && !history->has_left_list) {
        history->has_left_list = true;
        /* Only one thread's access is on record, so another's may have been bad. */
        cg_notice(
            1, "kernel %s used memory that its parameters don't point into; its first launches weren't fully checked",
            history->kernel->mangled);
    }
    return false;
}
