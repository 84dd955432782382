#include "libguard/core/mirror/canaries.h"

#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/zone_list.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"

/* One warp runs a fill op, so beyond this size the driver's memset is quicker. */
#define LARGEST_FILL_OP (8 * CG_ZONE_LIMIT)

static uint32_t zones_in(uint32_t bytes)
{
    return (bytes + CG_ZONE_LIMIT - 1) / CG_ZONE_LIMIT;
}

static uint32_t zone_count(const struct cg_block *block)
{
    return zones_in(block->before) + zones_in(block->after);
}

static struct cg_zone zone_of(const struct cg_block *block, uint32_t index)
{
    bool in_front = index < zones_in(block->before);
    uint64_t guard = in_front ? block->start - block->before : cg_block_end(block);
    uint32_t offset = (in_front ? index : index - zones_in(block->before)) * CG_ZONE_LIMIT;
    uint32_t rest = (in_front ? block->before : block->after) - offset;
    return (struct cg_zone){guard + offset, (uint32_t)cg_min(rest, CG_ZONE_LIMIT), block->serial};
}

/* A pool soon hands out a piece's guard zone as part of another. A program that reads that unwritten and ignores the
 * result, as by multiplying with zero, would be spoilt by our NaNs. Memory that the program mapped itself may be
 * read-only by now. */
static bool should_erase(const struct cg_block *block)
{
    const struct cg_block *segment = block->kind == CG_BLOCK_PIECE ? cg_allocation_at(block->start) : NULL;
    return segment && cg_kind_is_ours(segment->kind);
}

static void add_zone_ops(const struct cg_block *block, enum cg_op_type type)
{
    bool erases = type == CG_OP_VERIFY && should_erase(block);
    for (uint32_t index = 0; index < zone_count(block); index++) {
        uint64_t entry = cg_zone_slot_address(&block->context->zones, block->canaries.zone_slots[index]);
        cg_batch_add(block->stream,
                     (struct cg_op){.type = type, .erases = erases, .target = entry, .zone = zone_of(block, index)});
    }
}

static void return_slots(struct cg_block *block, uint32_t count)
{
    while (count--)
        cg_zone_slot_return(&block->context->zones, block->canaries.zone_slots[count]);
    free(block->canaries.zone_slots);
    block->canaries.zone_slots = NULL;
}

static bool take_slots(struct cg_block *block)
{
    block->canaries.zone_slots = malloc(zone_count(block) * sizeof *block->canaries.zone_slots);
    uint32_t taken = 0;
    while (block->canaries.zone_slots && taken < zone_count(block) &&
           cg_zone_slot_take(block->context, &block->canaries.zone_slots[taken]))
        taken++;
    if (taken < zone_count(block))
        return_slots(block, taken);
    return block->canaries.zone_slots != NULL;
}

void cg_canaries_verify_and_unlist(struct cg_block *block)
{
    if (block->canaries.written != CG_IN_GUARDS || block->canaries.wanted == CG_IN_GUARDS)
        return;
    add_zone_ops(block, CG_OP_VERIFY);
    return_slots(block, zone_count(block));
    block->canaries.written = CG_NO_CANARIES;
}

/* `address` is a multiple of four. */
static void fill(const struct cg_block *block, uint64_t address, uint64_t size)
{
    struct cg_stream *stream = block->stream;
    uint64_t words = size > LARGEST_FILL_OP ? size / 4 : 0;
    if (words) {
        cg_batch_end(stream);
        cg_stream_catch_up(stream);
        if (cg_context_works(stream->context))
            cg_context_expect(
                stream->context,
                cg_core.driver->cuMemsetD32Async(address, CG_CANARY(block->serial), words, stream->handle),
                "poisoning a buffer");
        cg_note_own_work(stream);
    }
    struct cg_zone rest = {address + 4 * words, (uint32_t)(size - 4 * words), block->serial};
    if (rest.size)
        cg_batch_add(stream, (struct cg_op){.type = CG_OP_FILL, .zone = rest});
}

struct cg_poisoned_range cg_canaries_poisoned(const struct cg_block *block)
{
    return (struct cg_poisoned_range){block->start - block->before, block->before + block->size + block->after,
                                      block->serial, 0};
}

void cg_canaries_write(struct cg_block *block)
{
    if (block->canaries.wanted == CG_THROUGHOUT) {
        struct cg_poisoned_range poisoned = cg_canaries_poisoned(block);
        fill(block, poisoned.address, poisoned.size);
        block->canaries.written = CG_THROUGHOUT;
    } else if (block->canaries.wanted == CG_IN_GUARDS && (block->canaries.zone_slots || take_slots(block))) {
        add_zone_ops(block, CG_OP_FILL);
        block->canaries.written = CG_IN_GUARDS;
        cg_block_set_blame(block, false, block->blame.explained && !block->blame.damaged);
    }
}

void cg_canaries_fill_contents(const struct cg_block *block)
{
    CG_ON_STREAM(block->stream);
    uint64_t head = cg_min(cg_round_up(block->start, 4) - block->start, block->size);
    if (head)
        cg_batch_add(block->stream,
                     (struct cg_op){.type = CG_OP_FILL, .zone = {block->start, (uint32_t)head, block->serial}});
    fill(block, block->start + head, block->size - head);
    cg_batch_end(block->stream);
}
