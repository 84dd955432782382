#include "libguard/core/state/block.h"

#include "libguard/core/state/context.h"
#include "libguard/core/state/core.h"

struct cg_placement cg_placement_exact(uint64_t start, uint64_t size)
{
    return (struct cg_placement){start, start + size, start, size, start, size, 0, 0};
}

struct cg_placement cg_block_placement(const struct cg_block *block)
{
    return (struct cg_placement){block->low, block->high,     block->start,  block->size,
                                 block->raw, block->raw_size, block->before, block->after};
}

void cg_block_place(struct cg_block *block, struct cg_placement placement)
{
    CG_ASSERT(!block->link || (placement.low == block->low && placement.high <= block->high));
    block->low = placement.low;
    block->high = placement.high;
    block->start = placement.start;
    block->size = placement.size;
    block->raw = placement.raw;
    block->raw_size = placement.raw_size;
    block->before = placement.before;
    block->after = placement.after;
}

struct cg_block *cg_block_new(enum cg_block_kind kind, struct cg_placement placement, struct cg_context *context,
                              cg_stack_id stack)
{
    static uint32_t serial;
    /* A framework makes a block for nearly every launch, and glibc's calloc, unlike malloc, skips the thread's cache.
     */
    struct cg_block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    *block = (struct cg_block){.kind = kind, .serial = ++serial, .born = cg_next_tick(), .stack = stack};
    cg_block_place(block, placement);
    block->context = context;
    block->stream = context ? context->own : NULL;
    block->device = context ? context->device : 0;
    return block;
}

struct cg_block *cg_block_copy(const struct cg_block *block)
{
    struct cg_block *copy = cg_block_new(block->kind, cg_block_placement(block), NULL, block->stack);
    if (copy) {
        copy->serial = block->serial;
        copy->born = block->born;
        copy->is_in_graph = block->is_in_graph;
    }
    return copy;
}

void cg_block_destroy(struct cg_block *block)
{
    CG_ASSERT(!block->link && !block->canaries.queued && !block->held.list);
    cg_vector_free(&block->order.uses);
    free(block->canaries.zone_slots);
    free(block->name);
    free(block);
}

void cg_block_forget_context(struct cg_block *block)
{
    block->blame.damaged = true;
    block->context = NULL;
    block->stream = NULL;
}

struct cg_buffer cg_block_buffer(const struct cg_block *block)
{
    if (!block)
        return (struct cg_buffer){0};
    return (struct cg_buffer){true,        block->died != 0, cg_block_data(block), block->size - block->header,
                              block->name, block->stack,     block->freed_stack};
}
