/* Collects the predicates of dominating branches, and takes them apart into comparisons. See conditions.h. */
#include "libguard/ptx/analysis/conditions.h"
#include "libguard/ptx/ir/cfg.h"

#define MAX_DEPTH 5U       /* of `and`, `or` and `not` within one predicate */
#define MAX_DOMINATORS 16U /* blocks whose conditions are collected */

static void add_parts(const struct ptx_function *function, struct ptx_condition condition, unsigned depth,
                      struct ptx_conditions *conditions)
{
    if (condition.predicate.kind != OPERAND_REGISTER || !condition.predicate.value ||
        conditions->count == PTX_MAX_CONDITIONS)
        return;
    const struct ptx_instruction *formula = ptx_integer_formula(function, &condition.predicate);
    enum ptx_operation operation = formula && depth < MAX_DEPTH ? formula->opcode->operation : OP_UNKNOWN;
    bool is_negated = condition.predicate.is_negated;
    if (operation != OP_NOT && operation != (is_negated ? OP_OR : OP_AND)) {
        conditions->items[conditions->count++] = condition;
        return;
    }
    for (uint32_t i = 1; i < formula->operand_count; i++) {
        condition.predicate = formula->operands[i];
        condition.predicate.is_negated ^= is_negated != (operation == OP_NOT);
        add_parts(function, condition, depth + 1, conditions);
    }
}

void ptx_add_condition(const struct ptx_function *function, struct ptx_condition condition,
                       struct ptx_conditions *conditions)
{
    add_parts(function, condition, 0, conditions);
}

void ptx_add_edge_conditions(const struct ptx_function *function, uint32_t from, uint32_t to,
                             struct ptx_conditions *conditions)
{
    struct ptx_condition condition = {.block = from};
    if (ptx_edge_condition(function, from, to, &condition.predicate))
        ptx_add_condition(function, condition, conditions);
}

void ptx_add_entry_conditions(const struct ptx_function *function, uint32_t block, struct ptx_conditions *conditions)
{
    const struct ptx_block *entered = &function->blocks.items[block];
    const struct ptx_loop *loop = entered->loop == PTX_NONE ? NULL : &function->loops.items[entered->loop];
    if (block && (entered->predecessors.count == 1 || (loop && loop->header == block && loop->entry != PTX_NONE)))
        ptx_add_edge_conditions(function, entered->dominator, block, conditions);
}

struct ptx_conditions ptx_conditions_at(const struct ptx_function *function, uint32_t block, uint32_t next)
{
    struct ptx_conditions conditions = {0};
    if (next != PTX_NONE)
        ptx_add_edge_conditions(function, block, next, &conditions);
    for (unsigned i = 0; block && i < MAX_DOMINATORS; i++, block = function->blocks.items[block].dominator)
        ptx_add_entry_conditions(function, block, &conditions);
    return conditions;
}

bool ptx_read_test(const struct ptx_function *function, const struct ptx_operand *predicate, struct ptx_test *test)
{
    static const enum ptx_comparison opposites[] = {COMPARE_NONE, COMPARE_NE, COMPARE_EQ, COMPARE_GE,
                                                    COMPARE_LT,   COMPARE_LE, COMPARE_GT};
    const struct ptx_instruction *formula = ptx_integer_formula(function, predicate);
    bool is_negated = predicate->is_negated;
    if (formula && formula->opcode->operation == OP_NOT) {
        is_negated ^= !formula->operands[1].is_negated;
        formula = ptx_integer_formula(function, &formula->operands[1]);
    }
    if (!formula || formula->opcode->operation != OP_SETP)
        return false;
    enum ptx_comparison comparison = formula->opcode->comparison;
    *test = (struct ptx_test){&formula->operands[1], &formula->operands[2],
                              is_negated ? opposites[comparison] : comparison, formula->opcode->type};
    return comparison != COMPARE_NONE;
}

struct ptx_test ptx_mirrored(struct ptx_test test)
{
    static const enum ptx_comparison mirrors[] = {COMPARE_NONE, COMPARE_EQ, COMPARE_NE, COMPARE_GT,
                                                  COMPARE_LE,   COMPARE_LT, COMPARE_GE};
    return (struct ptx_test){test.right, test.left, mirrors[test.comparison], test.type};
}
