/* Splits a function into basic blocks, and finds their edges, their dominators and the natural loops. */
#include "libguard/ptx/ir/cfg.h"

static bool ends_block(const struct ptx_instruction *instruction)
{
    enum ptx_operation operation = instruction->opcode->operation;
    return operation == OP_BRANCH || operation == OP_INDEXED_BRANCH || operation == OP_EXIT;
}

static void split_into_blocks(struct ptx_function *function)
{
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        struct ptx_instruction *instruction = &function->instructions.items[i];
        if (i == 0 || instruction->is_branch_target || ends_block(instruction - 1)) {
            struct ptx_block block = {.first = i, .order = PTX_NONE, .dominator = PTX_NONE, .loop = PTX_NONE};
            ptx_push(function->arena, &function->blocks, block);
        }
        instruction->block = function->blocks.count - 1;
        struct ptx_block *block = &function->blocks.items[instruction->block];
        block->last = i;
        block->has_call |= instruction->opcode->operation == OP_CALL;
        block->has_exit = instruction->opcode->operation == OP_EXIT || i + 1 == function->instructions.count;
    }
}

/* `linked_from` holds, for each block, 1 + the latest block linked to it, so that no edge is added twice. */
static void add_successor(struct ptx_function *function, uint32_t from, uint32_t instruction, uint32_t *linked_from)
{
    uint32_t to = function->instructions.items[instruction].block;
    ptx_spend(function->job, 1);
    if (linked_from[to] != from + 1)
        ptx_push(function->arena, &function->blocks.items[from].successors, to);
    linked_from[to] = from + 1;
}

static void find_successors(struct ptx_function *function)
{
    uint32_t *linked_from = ptx_new(function->arena, uint32_t, function->blocks.count);
    for (uint32_t b = 0; b + 1 < function->blocks.count; b++) {
        uint32_t index = function->blocks.items[b].last;
        const struct ptx_instruction *last = &function->instructions.items[index];
        if (last->opcode->operation == OP_BRANCH)
            add_successor(function, b, last->operands[last->operand_count - 1].id, linked_from);
        if (last->opcode->operation == OP_INDEXED_BRANCH) {
            const struct ptx_instruction *list =
                &function->instructions.items[last->operands[last->operand_count - 1].id];
            for (uint32_t i = 0; i < list->operand_count; i++)
                add_successor(function, b, list->operands[i].id, linked_from);
        }
        if (!ends_block(last) || last->guard)
            add_successor(function, b, index + 1, linked_from);
    }
}

static void order_blocks(struct ptx_function *function)
{
    struct ptx_block *blocks = function->blocks.items;
    uint32_t *edges_seen = ptx_new(function->arena, uint32_t, function->blocks.count);
    ptx_indices stack = {0}, postorder = {0};
    blocks[0].order = ptx_push(function->arena, &stack, 0);
    while (stack.count) {
        uint32_t top = stack.items[stack.count - 1];
        if (edges_seen[top] == blocks[top].successors.count) {
            ptx_push(function->arena, &postorder, stack.items[--stack.count]);
            continue;
        }
        uint32_t next = blocks[top].successors.items[edges_seen[top]++];
        if (blocks[next].order == PTX_NONE)
            blocks[next].order = ptx_push(function->arena, &stack, next);
    }
    while (postorder.count) {
        uint32_t b = postorder.items[--postorder.count];
        blocks[b].order = ptx_push(function->arena, &function->order, b);
        for (uint32_t i = 0; i < blocks[b].successors.count; i++)
            ptx_push(function->arena, &blocks[blocks[b].successors.items[i]].predecessors, b);
    }
}

static uint32_t common_dominator(struct ptx_function *function, uint32_t a, uint32_t b)
{
    const struct ptx_block *blocks = function->blocks.items;
    for (; a != b; ptx_spend(function->job, 1)) {
        if (blocks[a].order > blocks[b].order)
            a = blocks[a].dominator;
        else
            b = blocks[b].dominator;
    }
    return a;
}

/* The iterative method of Cooper, Harvey and Kennedy. Taking the deepest predecessor first keeps long chains linear. */
static void find_dominators(struct ptx_function *function)
{
    struct ptx_block *blocks = function->blocks.items;
    blocks[0].dominator = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 1; i < function->order.count; i++) {
            struct ptx_block *block = &blocks[function->order.items[i]];
            uint32_t dominator = PTX_NONE;
            for (uint32_t p = block->predecessors.count; p--; ptx_spend(function->job, 1)) {
                uint32_t from = block->predecessors.items[p];
                if (blocks[from].dominator != PTX_NONE)
                    dominator = dominator == PTX_NONE ? from : common_dominator(function, dominator, from);
            }
            changed |= dominator != block->dominator;
            block->dominator = dominator;
        }
    }
}

/* Gives each block the interval that its subtree takes in a preorder of the dominator tree. */
static void number_tree(struct ptx_function *function)
{
    struct ptx_block *blocks = function->blocks.items;
    uint32_t count = function->order.count, *sizes = ptx_new(function->arena, uint32_t, function->blocks.count);
    for (uint32_t i = count; i-- > 1;) {
        uint32_t b = function->order.items[i];
        sizes[blocks[b].dominator] += ++sizes[b];
    }
    function->tree = (ptx_indices){ptx_new(function->arena, uint32_t, count), count, count};
    blocks[0].leave = 1;
    for (uint32_t i = 1; i < count; i++) {
        uint32_t b = function->order.items[i];
        blocks[b].enter = blocks[blocks[b].dominator].leave;
        blocks[b].leave = blocks[b].enter + 1;
        blocks[blocks[b].dominator].leave += sizes[b];
        function->tree.items[blocks[b].enter] = b;
    }
}

bool ptx_dominates(const struct ptx_function *function, uint32_t above, uint32_t below)
{
    const struct ptx_block *blocks = function->blocks.items;
    return blocks[above].enter <= blocks[below].enter && blocks[below].enter < blocks[above].leave;
}

bool ptx_precedes(const struct ptx_function *function, struct ptx_point earlier, struct ptx_point later)
{
    if (earlier.block == later.block)
        return earlier.position <= later.position;
    return ptx_dominates(function, earlier.block, later.block);
}

struct ptx_point ptx_end_of(const struct ptx_function *function, uint32_t block)
{
    uint32_t last = function->blocks.items[block].last;
    return (struct ptx_point){block, 2 * last + !ends_block(&function->instructions.items[last])};
}

bool ptx_edge_condition(const struct ptx_function *function, uint32_t from, uint32_t to, struct ptx_operand *condition)
{
    const struct ptx_block *block = &function->blocks.items[from];
    const struct ptx_instruction *last = &function->instructions.items[block->last];
    *condition = (struct ptx_operand){0};
    if (last->opcode->operation == OP_INDEXED_BRANCH)
        return false;
    if (block->successors.count == 2 || block->has_exit) {
        *condition = *last->guard;
        condition->is_negated ^= to == from + 1;
    }
    return true;
}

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

/* Finds a loop's body by walking backwards from the blocks in `pending` to its header. */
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

static void find_loops(struct ptx_function *function)
{
    ptx_indices latches = {0};
    for (uint32_t i = function->order.count; i--;)
        try_header(function, function->order.items[i], &latches);
    for (uint32_t i = 0; i < function->order.count; i++)
        count_exits(function, function->order.items[i]);
}

void ptx_build_cfg(struct ptx_function *function)
{
    split_into_blocks(function);
    find_successors(function);
    order_blocks(function);
    find_dominators(function);
    number_tree(function);
    find_loops(function);
}
