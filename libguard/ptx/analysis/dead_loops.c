/*
 * nvcc leaves some conditions on constants for ptxas to work out, such as the tests of the exponent in pow(x, 2.0), and
 * may make a copy of a loop for each outcome. This file looks for a loop behind such a branch. It doesn't compute which
 * way the branch goes.
 */
#include "libguard/ptx/analysis/dead_loops.h"

static bool is_constant(const bool *constants, const struct ptx_operand *operand)
{
    return operand->kind == OPERAND_REGISTER ? constants[operand->value]
                                             : operand->kind == OPERAND_INTEGER || operand->kind == OPERAND_FLOAT;
}

/* For each value, whether it is computed from constants alone. */
static const bool *find_constants(const struct ptx_function *function)
{
    bool *constants = ptx_new(function->arena, bool, function->values.count);
    for (uint32_t i = 0; i < function->value_order.count; i++) {
        uint32_t value = function->value_order.items[i];
        const struct ptx_instruction *writer = ptx_writer(function, value);
        bool all = function->values.items[value].kind == VALUE_RESULT && writer->opcode->operation <= OP_RCP_SQRT &&
                   (!writer->guard || is_constant(constants, writer->guard));
        for (uint32_t k = 0; all && k < writer->operand_count; k++, ptx_spend(function->job, 1))
            all = writer->operands[k].is_result || is_constant(constants, &writer->operands[k]);
        constants[value] = all;
    }
    return constants;
}

static bool follows_constant_branches(const struct ptx_function *function, const bool *constants,
                                      const struct ptx_block *block)
{
    for (uint32_t i = 0; i < block->predecessors.count; i++) {
        const struct ptx_block *from = &function->blocks.items[block->predecessors.items[i]];
        const struct ptx_operand *guard = function->instructions.items[from->last].guard;
        if (from->order < block->order && (!guard || !is_constant(constants, guard)))
            return false;
    }
    return true;
}

bool ptx_may_have_dead_loop(const struct ptx_function *function)
{
    const struct ptx_block *blocks = function->blocks.items;
    for (uint32_t b = 0; b < function->blocks.count; b++)
        for (uint32_t i = 0; blocks[b].order == PTX_NONE && i < blocks[b].successors.count; i++)
            if (blocks[b].successors.items[i] <= b && blocks[blocks[b].successors.items[i]].order == PTX_NONE)
                return true;

    const bool *constants = find_constants(function);
    bool *may_be_dead = ptx_new(function->arena, bool, function->blocks.count);
    for (uint32_t i = 1; i < function->order.count; i++) {
        uint32_t b = function->order.items[i], loop = blocks[b].loop;
        may_be_dead[b] = may_be_dead[blocks[b].dominator] || follows_constant_branches(function, constants, &blocks[b]);
        if (may_be_dead[b] && loop != PTX_NONE && function->loops.items[loop].header == b)
            return true;
    }
    return false;
}
