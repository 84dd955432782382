/* Emits the code that works out a loop's number of iterations and each address's step. Terms are in induction.h. */
#include "libguard/ptx/checks/loop_ranges.h"

struct ptx_term *ptx_bind_counters(struct ptx_checks *checks, uint32_t loop)
{
    const ptx_indices *counters = &checks->loops[loop].counters;
    struct ptx_term *registers = ptx_new(checks->function->arena, struct ptx_term, counters->count);
    for (uint32_t i = 0; i < counters->count; i++) {
        struct ptx_operand initial = ptx_counter_input(checks->function, counters->items[i], true);
        unsigned bits = checks->function->values.items[counters->items[i]].bits;
        registers[i] = ptx_bind(&checks->code, counters->items[i], ptx_evaluate(&checks->code, &initial, bits));
    }
    return registers;
}

void ptx_advance_counters(struct ptx_checks *checks, uint32_t loop, const struct ptx_term *registers)
{
    /* The counters can be updated one by one, because none depends on another. */
    const ptx_indices *counters = &checks->loops[loop].counters;
    for (uint32_t i = 0; i < counters->count; i++) {
        struct ptx_operand next = ptx_counter_input(checks->function, counters->items[i], false);
        ptx_assign(&checks->code, registers[i], ptx_evaluate(&checks->code, &next, registers[i].bits));
    }
}

static void require_32_bits(struct ptx_loop_range *range, struct ptx_term term, bool is_signed)
{
    struct ptx_code *code = &range->checks->code;
    if (term.is_constant && is_signed && term.constant == (int32_t)term.constant)
        return;
    struct ptx_term high = ptx_resize(code, ptx_binary(code, "shr.u", term, ptx_constant(32, 32)), 32, false);
    struct ptx_term expected = ptx_constant(0, 32);
    if (is_signed)
        expected = ptx_binary(code, "shr.s", ptx_resize(code, term, 32, false), ptx_constant(31, 32));
    range->is_unsure = ptx_compare(code, "ne", 'u', high, expected, range->is_unsure);
}

/* Emits first + repeats * step in 64 bits, for a 32-bit step: the value in the last iteration. */
static struct ptx_term extrapolate(struct ptx_loop_range *range, struct ptx_term first, struct ptx_term step)
{
    struct ptx_term last = ptx_temporary(&range->checks->code, 64);
    ptx_emit(&range->checks->code, "mad.wide.s32 %s, %s, %s, %s;", last.text, range->repeats.text, step.text,
             first.text);
    return last;
}

static struct ptx_term step_of(struct ptx_loop_range *range, const struct ptx_operand *operand, unsigned bits);

/* A 32-bit value keeps its step when it is widened only if it never wraps around. */
static struct ptx_term widened_step(struct ptx_loop_range *range, const struct ptx_operand *operand, bool is_signed)
{
    struct ptx_code *code = &range->checks->code;
    struct ptx_term step = step_of(range, operand, 32);
    if (!step.is_constant || step.constant) {
        struct ptx_term first = ptx_resize(code, ptx_evaluate(code, operand, 32), 64, is_signed);
        require_32_bits(range, extrapolate(range, first, step), is_signed);
    }
    return ptx_resize(code, step, 64, true);
}

static struct ptx_term factor(struct ptx_loop_range *range, const struct ptx_instruction *formula, unsigned slot,
                              unsigned bits)
{
    struct ptx_code *code = &range->checks->code;
    struct ptx_type type = formula->opcode->type;
    return ptx_resize(code, ptx_evaluate(code, &formula->operands[slot], type.bits), bits, type.is_signed);
}

static struct ptx_term product_step(struct ptx_loop_range *range, const struct ptx_instruction *formula, unsigned bits)
{
    unsigned fixed = ptx_is_invariant(range->checks, range->loop, &formula->operands[2]) ? 2 : 1;
    const struct ptx_operand *varying = &formula->operands[3 - fixed];
    struct ptx_term step = formula->opcode->modifiers & MOD_WIDE
                               ? widened_step(range, varying, formula->opcode->type.is_signed)
                               : step_of(range, varying, bits);
    return ptx_multiply(&range->checks->code, step, factor(range, formula, fixed, bits));
}

static struct ptx_term formula_step(struct ptx_loop_range *range, const struct ptx_instruction *formula, unsigned bits)
{
    struct ptx_code *code = &range->checks->code;
    const struct ptx_operand *operands = formula->operands;
    struct ptx_type source = formula->opcode->source_type;
    enum ptx_operation operation = formula->opcode->operation;
    if (operation == OP_MUL || operation == OP_MAD) {
        struct ptx_term step = product_step(range, formula, bits);
        return operation == OP_MUL ? step : ptx_add(code, step, step_of(range, &operands[3], bits));
    }
    if (operation == OP_CVT && source.bits < bits)
        return widened_step(range, &operands[1], source.is_signed);
    struct ptx_term step = step_of(range, &operands[1], source.bits), count;
    switch (operation) {
    case OP_ADD:
        return ptx_add(code, step, step_of(range, &operands[2], bits));
    case OP_SUB:
        return ptx_subtract(code, step, step_of(range, &operands[2], bits));
    case OP_NEG:
    case OP_NOT:
        return ptx_subtract(code, ptx_constant(0, bits), step);
    case OP_SHL:
        count = ptx_evaluate(code, &operands[2], 32);
        if (count.is_constant && count.constant >= 0 && count.constant < 31)
            return ptx_multiply(code, step, ptx_constant(1LL << count.constant, bits));
        return ptx_binary(code, "shl.b", step, count);
    default:
        return ptx_resize(code, step, bits, false);
    }
}

/* ptxas folds a wide product into the loop's additions only if nothing else uses it, so ours is computed apart. */
static struct ptx_term addend(struct ptx_loop_range *range, const struct ptx_instruction *sum, unsigned slot,
                              unsigned bits)
{
    struct ptx_code *code = &range->checks->code;
    const struct ptx_instruction *product = ptx_integer_formula(code->function, &sum->operands[slot]);
    if (!product || product->opcode->operation != OP_MUL || !(product->opcode->modifiers & MOD_WIDE))
        return factor(range, sum, slot, bits);
    struct ptx_term first = factor(range, product, 1, bits);
    return ptx_multiply(code, first, factor(range, product, 2, bits));
}

static struct ptx_term counter_step(struct ptx_loop_range *range, uint32_t phi, unsigned bits)
{
    struct ptx_code *code = &range->checks->code;
    struct ptx_term step = ptx_constant(0, bits);
    struct ptx_operand next = ptx_counter_input(code->function, phi, false);
    for (const struct ptx_operand *link = &next; link->value != phi;) {
        const struct ptx_instruction *formula = ptx_integer_formula(code->function, link);
        link = ptx_incremented_operand(range->checks, range->loop, formula);
        if (formula->opcode->operation == OP_MAD) {
            struct ptx_term first = factor(range, formula, 1, bits);
            step = ptx_add(code, step, ptx_multiply(code, first, factor(range, formula, 2, bits)));
        } else if (formula->opcode->operation != OP_MOV) {
            struct ptx_term other = addend(range, formula, link == &formula->operands[1] ? 2 : 1, bits);
            step = formula->opcode->operation == OP_ADD ? ptx_add(code, step, other) : ptx_subtract(code, step, other);
        }
    }
    return step;
}

static struct ptx_term step_of(struct ptx_loop_range *range, const struct ptx_operand *operand, unsigned bits)
{
    struct ptx_checks *checks = range->checks;
    if (ptx_is_invariant(checks, range->loop, operand))
        return ptx_constant(0, bits);
    struct ptx_value_checks *known = &checks->values[operand->value];
    if (!known->step || known->step_is_counted != !range->repeats.is_constant) {
        const struct ptx_instruction *formula = ptx_integer_formula(checks->function, operand);
        known->step = ptx_new(checks->function->arena, struct ptx_term, 1);
        known->step_is_counted = !range->repeats.is_constant;
        *known->step = formula ? formula_step(range, formula, bits) : counter_step(range, operand->value, bits);
    }
    return *known->step;
}

static const char *const comparison_names[] = {"", "eq", "ne", "lt", "ge", "gt", "le"};

/* ptxas doesn't turn a division by a constant into a shift, so that is done here. */
static struct ptx_term divide(struct ptx_code *code, struct ptx_term gap, struct ptx_term step)
{
    if (step.is_constant && step.constant > 0 && (step.constant & (step.constant - 1)) == 0)
        return ptx_binary(code, "shr.u", gap, ptx_constant(__builtin_ctzll((uint64_t)step.constant), 32));
    return ptx_binary(code, "div.u", gap, step);
}

struct ptx_term ptx_estimate_repeats(struct ptx_code *code, const struct ptx_test *test, struct ptx_term first,
                                     struct ptx_term step)
{
    struct ptx_term zero = ptx_constant(0, step.bits), limit = ptx_evaluate(code, test->right, step.bits);
    struct ptx_term gap = ptx_subtract(code, limit, first);
    if (test->comparison == COMPARE_NE && !step.is_constant)
        return ptx_binary(code, "div.s", gap, step);
    if (test->comparison == COMPARE_NE ? step.constant < 0
                                       : test->comparison == COMPARE_GT || test->comparison == COMPARE_GE) {
        gap = ptx_subtract(code, first, limit);
        step = ptx_subtract(code, zero, step);
    }
    if (step.is_constant && !step.constant)
        return zero;
    if (test->comparison == COMPARE_NE)
        return divide(code, gap, step);
    gap = ptx_offset(code, gap, test->comparison == COMPARE_LT || test->comparison == COMPARE_GT ? -1 : 0);
    struct ptx_term repeats = ptx_offset(code, divide(code, gap, step), 1);
    char sign = test->type.is_signed ? 's' : 'u';
    return ptx_select(code, ptx_compare(code, comparison_names[test->comparison], sign, first, limit, ptx_no_term),
                      repeats, zero);
}

/* If the loop's test fails in the iteration that was guessed, the loop goes no further, however its counter wraps. */
struct ptx_term ptx_is_miscounted(struct ptx_code *code, const struct ptx_test *test, struct ptx_term first,
                                  struct ptx_term step, struct ptx_term repeats, struct ptx_term otherwise)
{
    struct ptx_term last = ptx_add(code, first, ptx_multiply(code, repeats, step));
    struct ptx_term goes_on = ptx_compare(code, comparison_names[test->comparison], test->type.is_signed ? 's' : 'u',
                                          last, ptx_evaluate(code, test->right, step.bits), otherwise);
    return ptx_compare(code, "gt", 'u', repeats, ptx_constant(INT32_MAX, step.bits), goes_on);
}

struct ptx_loop_range ptx_start_loop_range(struct ptx_checks *checks, uint32_t loop)
{
    struct ptx_code *code = &checks->code;
    const struct ptx_test *test = &checks->loops[loop].test;
    unsigned bits = test->type.bits;
    /* The counter's step is found twice: to estimate the repeats, and then with that estimate, to rule out overflow. */
    struct ptx_loop_range range = {.checks = checks, .loop = loop, .repeats = ptx_constant(0, 32)};
    ptx_bind_counters(checks, loop);
    struct ptx_term first = ptx_evaluate(code, test->left, bits);
    struct ptx_term repeats = ptx_estimate_repeats(code, test, first, step_of(&range, test->left, bits));
    range.repeats = ptx_copy(code, ptx_resize(code, repeats, 32, false).text, 32);
    struct ptx_term step = step_of(&range, test->left, bits);
    range.is_unsure = ptx_is_miscounted(code, test, first, step, repeats, range.is_unsure);
    return range;
}

struct ptx_reach ptx_address_reach(struct ptx_loop_range *range, const struct ptx_operand *base, unsigned bits)
{
    enum { MAX_WINDOW_BYTES = 1 << 24 };
    struct ptx_code *code = &range->checks->code;
    struct ptx_term zero = ptx_constant(0, bits);
    struct ptx_term step =
        step_of(range, base, base->kind == OPERAND_REGISTER ? code->function->values.items[base->value].bits : bits);
    if (step.is_constant && !step.constant)
        return (struct ptx_reach){zero, zero, zero};
    if (bits == 64)
        require_32_bits(range, step, true);
    step = ptx_resize(code, step, 32, false);
    struct ptx_term travel = extrapolate(range, ptx_constant(0, 64), step);
    if (bits == 32)
        range->is_unsure = ptx_compare(code, "gt", 'u', ptx_offset(code, travel, MAX_WINDOW_BYTES),
                                       ptx_constant(2LL * MAX_WINDOW_BYTES, 64), range->is_unsure);
    travel = ptx_resize(code, travel, bits, false);
    if (step.is_constant)
        return step.constant > 0 ? (struct ptx_reach){zero, travel, step} : (struct ptx_reach){travel, zero, step};
    struct ptx_term is_falling = ptx_compare(code, "lt", 's', step, ptx_constant(0, 32), ptx_no_term);
    struct ptx_term down = ptx_select(code, is_falling, travel, zero);
    return (struct ptx_reach){down, ptx_select(code, is_falling, zero, travel), step};
}
