/*
 * ptxas fuses a multiplication into the additions that use it only within a basic block, and a fused result is rounded
 * differently. So where a checkpoint comes between a product and its sums, the product moves to just after it.
 */
#include "libguard/ptx/checks.h"

struct product {
    bool is_product;    /* or a copy or negation of one */
    bool feeds_sum;     /* in the same stretch of straight code */
    uint32_t first_use; /* a position; 0 if there is none in that stretch */
    uint32_t moved_uses;
    uint32_t target; /* the position that its instruction moves to, or 0 */
};

struct mover {
    struct ptx_checks *checks;
    struct ptx_function *function;
    struct product *products; /* for each value */
    uint32_t block;
};

static bool may_fuse(const struct ptx_opcode *opcode)
{
    return opcode->type.is_float && !(opcode->modifiers & MOD_ROUNDED);
}

static struct product *product_in(const struct mover *mover, const struct ptx_operand *operand)
{
    bool is_product = operand->kind == OPERAND_REGISTER && mover->products[operand->value].is_product;
    return is_product ? &mover->products[operand->value] : NULL;
}

static bool makes_product(const struct mover *mover, const struct ptx_instruction *instruction)
{
    enum ptx_operation operation = instruction->opcode->operation;
    if (!instruction->is_simple || instruction->guard)
        return false;
    /* An approximate division ends in a multiplication. */
    if (operation == OP_MUL || operation == OP_DIV)
        return may_fuse(instruction->opcode);
    return (operation == OP_MOV || operation == OP_NEG || operation == OP_ABS) &&
           product_in(mover, &instruction->operands[1]);
}

/* The position of the latest checkpoint at or before `position`, or 0. */
static uint32_t checkpoint_before(const struct mover *mover, uint32_t position)
{
    const struct ptx_checkpoint *checkpoints = mover->checks->checkpoints[mover->block].items;
    uint32_t low = 0, high = mover->checks->checkpoints[mover->block].count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (checkpoints[middle].point.position <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? checkpoints[low - 1].point.position : 0;
}

static void choose_target(struct mover *mover, uint32_t index, uint32_t stretch_start)
{
    const struct ptx_instruction *instruction = &mover->function->instructions.items[index];
    enum ptx_operation operation = instruction->opcode->operation;
    struct product *made = instruction->is_simple ? product_in(mover, &instruction->operands[0]) : NULL;
    if (made && made->feeds_sum && !mover->checks->code.values[instruction->operands[0].value].snapshot &&
        checkpoint_before(mover, made->first_use) > 2 * index)
        made->target = checkpoint_before(mover, made->first_use);
    bool is_sum = (operation == OP_ADD || operation == OP_SUB) && may_fuse(instruction->opcode);
    bool passes_on = made && made->feeds_sum && operation != OP_MUL && operation != OP_DIV;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        struct product *used = operand->is_result ? NULL : product_in(mover, operand);
        if (!used || mover->function->values.items[operand->value].instruction < stretch_start ||
            mover->function->values.items[operand->value].defined.block != mover->block)
            continue;
        uint32_t position = made && made->target ? made->target : 2 * index;
        used->first_use = used->first_use ? (uint32_t)cg_min(used->first_use, position) : position;
        used->feeds_sum |= is_sum || passes_on;
        used->moved_uses += made && made->target;
    }
}

static void move_in_stretch(struct mover *mover, uint32_t first, uint32_t end)
{
    const struct ptx_instruction *instructions = mover->function->instructions.items;
    struct ptx_code *code = &mover->checks->code;
    for (uint32_t i = first; i < end; i++)
        if (makes_product(mover, &instructions[i]))
            mover->products[instructions[i].operands[0].value].is_product = true;
    for (uint32_t i = end; i-- > first;)
        choose_target(mover, i, first);
    for (uint32_t i = first; i < end; i++) {
        const struct product *made = instructions[i].is_simple ? product_in(mover, &instructions[i].operands[0]) : NULL;
        if (!made || !made->target)
            continue;
        uint32_t value = instructions[i].operands[0].value;
        ptx_insert_at(code, (struct ptx_point){mover->block, made->target}, PHASE_MOVED);
        ptx_move_instruction(code, i);
        if (mover->function->values.items[value].uses > made->moved_uses)
            ptx_restore_register(code, value);
    }
}

/* To ptxas a guarded instruction is a block of its own, and moving a product past one would fuse what was not fused. */
static bool ends_stretch(const struct ptx_instruction *instruction)
{
    return instruction->guard || instruction->opcode->operation == OP_CALL;
}

void ptx_keep_products_with_sums(struct ptx_checks *checks)
{
    struct ptx_function *function = checks->function;
    struct mover mover = {checks, function, ptx_new(function->arena, struct product, function->values.count), 0};
    for (mover.block = 0; mover.block < function->blocks.count; mover.block++) {
        const struct ptx_block *block = &function->blocks.items[mover.block];
        if (!checks->checkpoints[mover.block].count)
            continue;
        for (uint32_t first = block->first, i = first; i <= block->last + 1; i++) {
            if (i > block->last || ends_stretch(&function->instructions.items[i])) {
                move_in_stretch(&mover, first, i);
                first = i + 1;
            }
        }
    }
}
