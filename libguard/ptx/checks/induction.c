/* Finds the loops whose iterations can be counted on entry, and their affine values. induction.h defines the terms. */
#include "libguard/ptx/checks/induction.h"

/* A value's "evolution" is one of these two or, if it is affine, 1 + the number of instructions back to a counter. */
#define IRREGULAR UINT32_MAX
#define INVARIANT 0U
#define MAX_CHAIN 48U

bool ptx_is_invariant(const struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand)
{
    struct ptx_search search = {checks->function, checks->loops[loop].point, NULL, NULL};
    return ptx_can_evaluate(&search, operand);
}

const struct ptx_operand *ptx_incremented_operand(const struct ptx_checks *checks, uint32_t loop,
                                                  const struct ptx_instruction *formula)
{
    const struct ptx_operand *operands = formula->operands;
    switch (formula->opcode->operation) {
    case OP_MOV:
        return &operands[1];
    case OP_ADD:
    case OP_SUB:
        if (ptx_is_invariant(checks, loop, &operands[2]))
            return &operands[1];
        return formula->opcode->operation == OP_ADD && ptx_is_invariant(checks, loop, &operands[1]) ? &operands[2]
                                                                                                    : NULL;
    case OP_MAD:
        return ptx_is_invariant(checks, loop, &operands[1]) && ptx_is_invariant(checks, loop, &operands[2])
                   ? &operands[3]
                   : NULL;
    default:
        return NULL;
    }
}

static bool is_counter(struct ptx_checks *checks, uint32_t loop, uint32_t phi)
{
    const struct ptx_function *function = checks->function;
    if (function->values.items[phi].defined.block != function->loops.items[loop].header ||
        function->values.items[phi].bits < 32)
        return false;
    struct ptx_operand next = ptx_counter_input(function, phi, false);
    const struct ptx_operand *link = &next;
    for (unsigned length = 0; link && length < MAX_CHAIN; length++) {
        if (link->kind == OPERAND_REGISTER && link->value == phi) {
            ptx_push(function->arena, &checks->loops[loop].counters, phi);
            return true;
        }
        const struct ptx_instruction *formula = ptx_integer_formula(function, link);
        link = formula ? ptx_incremented_operand(checks, loop, formula) : NULL;
    }
    return false;
}

static uint32_t evolution_of(struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand,
                             unsigned depth);

static uint32_t evolution_of_formula(struct ptx_checks *checks, uint32_t loop, const struct ptx_instruction *formula,
                                     unsigned depth)
{
    const struct ptx_opcode *opcode = formula->opcode;
    uint32_t in[4] = {0}, longest = 0;
    for (uint32_t i = 1; i < formula->operand_count && longest != IRREGULAR; i++) {
        in[i] = evolution_of(checks, loop, &formula->operands[i], depth + 1);
        longest = (uint32_t)cg_max(longest, in[i]);
    }
    if (longest >= MAX_CHAIN || opcode->type.bits < 32 || opcode->source_type.bits < 32)
        return IRREGULAR;
    switch (opcode->operation) {
    case OP_MOV:
    case OP_ADD:
    case OP_SUB:
    case OP_NEG:
    case OP_NOT:
    case OP_CVT:
        return longest + 1;
    case OP_CVTA:
        return opcode->spaces[0] == SPACE_GLOBAL ? longest + 1 : IRREGULAR;
    case OP_MUL:
    case OP_MAD:
        return in[1] == INVARIANT || in[2] == INVARIANT ? longest + 1 : IRREGULAR;
    case OP_SHL:
        return in[2] == INVARIANT ? longest + 1 : IRREGULAR;
    case OP_OR:
        return ptx_or_adds(&checks->facts, formula) ? longest + 1 : IRREGULAR;
    default:
        return IRREGULAR;
    }
}

static uint32_t evolution_of(struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand,
                             unsigned depth)
{
    if (operand->kind != OPERAND_REGISTER)
        return ptx_is_invariant(checks, loop, operand) ? INVARIANT : IRREGULAR;
    struct ptx_value_checks *known = &checks->values[operand->value];
    if (ptx_is_invariant(checks, loop, operand))
        return INVARIANT;
    /* A value is analysed only for its own innermost loop, so the result can be cached with the value. */
    if (depth == MAX_CHAIN ||
        checks->function->blocks.items[checks->function->values.items[operand->value].defined.block].loop != loop)
        return IRREGULAR;
    if (known->evolution == INVARIANT) {
        const struct ptx_instruction *formula = ptx_integer_formula(checks->function, operand);
        if (checks->function->values.items[operand->value].kind == VALUE_PHI)
            known->evolution = is_counter(checks, loop, operand->value) ? 1 : IRREGULAR;
        else
            known->evolution = formula ? evolution_of_formula(checks, loop, formula, depth) : IRREGULAR;
    }
    return known->evolution;
}

bool ptx_is_affine(struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand)
{
    return evolution_of(checks, loop, operand, 0) != IRREGULAR;
}

static bool read_test(struct ptx_checks *checks, uint32_t loop)
{
    struct ptx_test *test = &checks->loops[loop].test;
    if (!ptx_read_test(checks->function, &checks->loops[loop].goes_on, test) || test->type.bits < 32)
        return false;
    if (ptx_is_invariant(checks, loop, test->left))
        *test = ptx_mirrored(*test);
    return test->comparison != COMPARE_EQ && ptx_is_invariant(checks, loop, test->right) &&
           ptx_is_affine(checks, loop, test->left);
}

void ptx_analyse_loop(struct ptx_checks *checks, uint32_t loop)
{
    const struct ptx_function *function = checks->function;
    const struct ptx_loop *shape = &function->loops.items[loop];
    struct ptx_loop_plan *plan = &checks->loops[loop];
    if (shape->entry == PTX_NONE || !ptx_edge_condition(function, shape->entry, shape->header, &plan->entered))
        return;
    plan->has_entry = true;
    plan->point = ptx_end_of(function, shape->entry);
    const struct ptx_block *exiting = &function->blocks.items[shape->exiting];
    if (shape->latch == PTX_NONE || shape->exit_count != 1 || shape->is_irregular || exiting->loop != loop ||
        !ptx_dominates(function, shape->exiting, shape->latch))
        return;
    uint32_t inside =
        exiting->successors.items[ptx_loop_contains(function, loop, exiting->successors.items[0]) ? 0 : 1];
    plan->is_counted = ptx_edge_condition(function, shape->exiting, inside, &plan->goes_on) && read_test(checks, loop);
}
