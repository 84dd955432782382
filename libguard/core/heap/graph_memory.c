#include "libguard/core/heap/graph_memory.h"

#include "libguard/core/heap/blocks.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/state/registry.h"

void cg_graph_memory_allocate(struct cg_span span, struct cg_stream *stream, cg_stack_id stack)
{
    uint64_t start = span.address, end = span.address + span.size;
    for (const struct cg_block *live = cg_allocation_from(start); live && live->low < span.address + span.size;
         live = cg_allocation_from(live->high)) {
        if (live->kind == CG_BLOCK_GRAPH && !live->died) {
            start = cg_min(start, live->start);
            end = cg_max(end, cg_block_end(live));
        }
    }
    struct cg_placement placement = cg_placement_exact(start, end - start);
    placement.high = cg_round_up(end, CG_GRANULE);
    struct cg_block *block = span.size ? cg_block_new(CG_BLOCK_GRAPH, placement, stream->context, stack) : NULL;
    if (!block) {
        for (struct cg_block *old; (old = cg_allocation_from(start)) && old->low < end;)
            cg_block_abandon(old);
        return;
    }
    cg_block_set_stream(block, stream);
    cg_block_add(block);
}

static struct cg_block *live_block_at(uint64_t address)
{
    struct cg_block *block = cg_allocation_at(address);
    return block && block->kind == CG_BLOCK_GRAPH && !block->died ? block : NULL;
}

void cg_graph_memory_count(uint64_t address, int change)
{
    struct cg_block *block = live_block_at(address);
    if (block)
        block->graph_unfreed += change;
}

void cg_graph_memory_free(uint64_t address, struct cg_stream *stream, cg_stack_id stack)
{
    struct cg_block *block = live_block_at(address);
    if (!block || block->context != stream->context || block->graph_unfreed > 0)
        return;
    cg_block_set_stream(block, stream);
    cg_block_mark_freed(block, stack, CG_NO_CANARIES);
}
