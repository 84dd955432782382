/* Natural loops: their nesting, and their ways in and out. */
#include "libguard/ptx/ir/function.h"

bool ptx_loop_contains(const struct ptx_function *function, uint32_t loop, uint32_t block)
{
    /* Inner loops are found first, so a loop's index is below its parent's. */
    uint32_t inner = function->blocks.items[block].loop;
    for (; inner < loop; ptx_spend(function->job, 1))
        inner = function->loops.items[inner].parent;
    return inner == loop;
}

static uint32_t outermost(struct ptx_function *function, uint32_t loop)
{
    for (; function->loops.items[loop].parent != PTX_NONE; ptx_spend(function->job, 1))
        loop = function->loops.items[loop].parent;
    return loop;
}

/* Walks backwards from the blocks in `pending` to the header, adopting blocks and inner loops. */
static void gather_body(struct ptx_function *function, uint32_t loop, ptx_indices *pending)
{
    while (pending->count) {
        struct ptx_block *block = &function->blocks.items[pending->items[--pending->count]];
        if (block->loop == PTX_NONE) {
            block->loop = loop;
        } else {
            uint32_t inner = outermost(function, block->loop);
            if (inner == loop)
                continue;
            function->loops.items[inner].parent = loop;
            function->loops.items[loop].has_inner_loop = true;
            block = &function->blocks.items[function->loops.items[inner].header];
        }
        for (uint32_t i = 0; i < block->predecessors.count; i++)
            ptx_push(function->arena, pending, block->predecessors.items[i]);
    }
}

static void try_header(struct ptx_function *function, uint32_t header, ptx_indices *latches)
{
    struct ptx_block *block = &function->blocks.items[header];
    struct ptx_loop loop = {.header = header, .parent = PTX_NONE, .entry = PTX_NONE};
    for (uint32_t i = 0; i < block->predecessors.count; i++) {
        uint32_t from = block->predecessors.items[i];
        if (ptx_dominates(function, header, from))
            ptx_push(function->arena, latches, from);
        else
            loop.entry = from;
    }
    if (!latches->count)
        return;
    loop.latch = latches->count == 1 ? latches->items[0] : PTX_NONE;
    if (block->predecessors.count != latches->count + 1)
        loop.entry = PTX_NONE;
    block->loop = ptx_push(function->arena, &function->loops, loop);
    gather_body(function, block->loop, latches);
}

static void count_exits(struct ptx_function *function, uint32_t from)
{
    const struct ptx_block *block = &function->blocks.items[from];
    for (uint32_t index = block->loop; index != PTX_NONE; index = function->loops.items[index].parent) {
        struct ptx_loop *loop = &function->loops.items[index];
        uint32_t exits = block->has_exit;
        for (uint32_t i = 0; i < block->successors.count; i++) {
            uint32_t to = block->successors.items[i];
            exits += !ptx_loop_contains(function, index, to);
            loop->is_irregular |=
                function->blocks.items[to].order <= block->order && !ptx_dominates(function, to, from);
        }
        ptx_spend(function->job, 1 + block->successors.count);
        loop->exiting = exits ? from : loop->exiting;
        loop->exit_count += exits;
        loop->is_irregular |= block->has_call;
    }
}

void ptx_find_loops(struct ptx_function *function)
{
    ptx_indices latches = {0};
    for (uint32_t i = function->order.count; i--;)
        try_header(function, function->order.items[i], &latches);
    for (uint32_t i = 0; i < function->order.count; i++)
        count_exits(function, function->order.items[i]);
}
