/* Follows chains of additions back to the phis in a loop's header. See counters.h. */
#include "libguard/ptx/analysis/counters.h"

#define MAX_STEPS 64U

struct trace {
    const struct ptx_function *function;
    uint32_t header, phi; /* the chain must end at this phi or, if that is 0, at any in the header */
    unsigned steps;
    struct ptx_sum *sum;
};

uint32_t ptx_loop_of_phi(const struct ptx_function *function, uint32_t phi)
{
    uint32_t block = function->values.items[phi].defined.block, loop = function->blocks.items[block].loop;
    if (loop == PTX_NONE)
        return PTX_NONE;
    const struct ptx_loop *shape = &function->loops.items[loop];
    return shape->header == block && shape->entry != PTX_NONE && shape->latch != PTX_NONE ? loop : PTX_NONE;
}

struct ptx_operand ptx_counter_input(const struct ptx_function *function, uint32_t phi, bool on_entry)
{
    /* A block's predecessors are in reverse postorder, so the entry comes before the latch. */
    return ptx_value_operand(function->values.items[phi].inputs[on_entry ? 0 : 1]);
}

static bool trace_sum(struct trace *trace, const struct ptx_operand *operand)
{
    const struct ptx_function *function = trace->function;
    struct ptx_sum *sum = trace->sum;
    if (operand->kind != OPERAND_REGISTER || ++trace->steps > MAX_STEPS)
        return false;
    const struct ptx_value *value = &function->values.items[operand->value];
    if (function->blocks.items[value->defined.block].order < function->blocks.items[trace->header].order)
        return false;
    if (value->kind == VALUE_PHI) {
        sum->phi = operand->value;
        return value->defined.block == trace->header && (!trace->phi || trace->phi == operand->value);
    }
    const struct ptx_instruction *formula = ptx_integer_formula(function, operand);
    enum ptx_operation operation = formula ? formula->opcode->operation : OP_UNKNOWN;
    if (operation == OP_MOV)
        return trace_sum(trace, &formula->operands[1]);
    if ((operation != OP_ADD && operation != OP_SUB) || sum->count == PTX_MAX_ADDENDS)
        return false;
    for (unsigned side = 1; side <= (operation == OP_ADD ? 2U : 1U); side++) {
        sum->addends[sum->count++] = (struct ptx_addend){&formula->operands[3 - side], operation == OP_SUB};
        if (trace_sum(trace, &formula->operands[side]))
            return true;
        sum->count--;
    }
    return false;
}

bool ptx_find_step(const struct ptx_function *function, uint32_t phi, struct ptx_sum *step)
{
    struct ptx_operand next = ptx_counter_input(function, phi, false);
    struct trace trace = {function, function->values.items[phi].defined.block, phi, 0, step};
    step->count = 0;
    return function->values.items[phi].bits >= 32 && trace_sum(&trace, &next);
}

bool ptx_read_counted_test(const struct ptx_function *function, uint32_t loop, const struct ptx_condition *condition,
                           struct ptx_counted_test *counted)
{
    counted->block = condition->block;
    if (!ptx_read_test(function, &condition->predicate, &counted->test) || counted->test.comparison == COMPARE_EQ)
        return false;
    for (unsigned side = 0; side < 2; side++, counted->test = ptx_mirrored(counted->test)) {
        struct trace trace = {function, function->loops.items[loop].header, 0, 0, &counted->tested};
        counted->tested.count = 0;
        if (trace_sum(&trace, counted->test.left) && ptx_find_step(function, counted->tested.phi, &counted->step))
            return true;
    }
    return false;
}
