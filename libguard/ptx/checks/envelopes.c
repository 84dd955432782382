/* Interval arithmetic that runs on the GPU, over the counters of nested loops. Terms are in envelopes.h. */
#include "libguard/ptx/checks/envelopes.h"
#include "libguard/ptx/analysis/frames.h"
#include "libguard/ptx/checks/loop_ranges.h"

#define MAX_DEPTH 24U
#define MAX_DOMINATORS 32U
#define MAX_SPREAD (1ULL << 56)
#define MAX_WINDOW_SPREAD (1ULL << 24)
/* A masked or loaded number with more possible values than a byte seldom takes them all, so its range says little. */
#define MAX_CHOICES 256

/* What has been emitted for a value, block or loop. It is valid for one ptx_code.generation. */
struct ptx_nest_memo {
    uint32_t generation;
    uint32_t test_block; /* for a loop: where the test is that it was counted by */
    void *result;        /* an envelope for a value or for a loop's iteration number; a predicate for a block */
};

static const struct ptx_envelope *const none = &(struct ptx_envelope){0};

struct ptx_nest *ptx_new_nest(struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    struct ptx_nest *nest = ptx_new(function->arena, struct ptx_nest, 1);
    nest->checks = checks;
    nest->values = ptx_new(function->arena, struct ptx_nest_memo, function->values.count);
    nest->blocks = ptx_new(function->arena, struct ptx_nest_memo, function->blocks.count);
    nest->loops = ptx_new(function->arena, struct ptx_nest_memo, function->loops.count);
    return nest;
}

void ptx_enter_nest(struct ptx_nest *nest, uint32_t loop)
{
    nest->loop = loop;
    nest->is_unsure = ptx_no_term;
}

static bool is_known(const struct ptx_nest *nest, const struct ptx_nest_memo *memo)
{
    return memo->generation == nest->checks->code.generation;
}

static bool is_invariant(const struct ptx_nest *nest, const struct ptx_operand *operand)
{
    return (operand->kind != OPERAND_REGISTER || operand->value) && ptx_is_invariant(nest->checks, nest->loop, operand);
}

static struct ptx_term and_invariants(struct ptx_nest *nest, struct ptx_term all,
                                      const struct ptx_conditions *conditions)
{
    struct ptx_code *code = &nest->checks->code;
    for (uint32_t i = 0; i < conditions->count; i++)
        if (is_invariant(nest, &conditions->items[i].predicate))
            all = ptx_both(code, all, ptx_evaluate(code, &conditions->items[i].predicate, 1));
    return all;
}

/* Emits a predicate that is false only if the block never runs: all the invariant conditions on the way to it. */
static struct ptx_term may_run(struct ptx_nest *nest, uint32_t block)
{
    const struct ptx_function *function = nest->checks->function;
    uint32_t path[MAX_DOMINATORS], length = 0, header = function->loops.items[nest->loop].header;
    for (; block != header && !is_known(nest, &nest->blocks[block]) && length < MAX_DOMINATORS;
         block = function->blocks.items[block].dominator)
        path[length++] = block;
    struct ptx_term runs =
        is_known(nest, &nest->blocks[block]) ? *(struct ptx_term *)nest->blocks[block].result : ptx_no_term;
    while (length--) {
        struct ptx_conditions conditions = {0};
        ptx_add_entry_conditions(function, path[length], &conditions);
        struct ptx_term *kept = ptx_new(function->arena, struct ptx_term, 1);
        *kept = runs = and_invariants(nest, runs, &conditions);
        nest->blocks[path[length]] =
            (struct ptx_nest_memo){.generation = nest->checks->code.generation, .result = kept};
    }
    return runs;
}

struct ptx_term ptx_may_happen(struct ptx_nest *nest, uint32_t block, const struct ptx_guards *guards)
{
    struct ptx_conditions conditions = {0};
    for (uint32_t i = 0; i < guards->count; i++)
        ptx_add_condition(nest->checks->function, (struct ptx_condition){guards->items[i], block}, &conditions);
    return and_invariants(nest, may_run(nest, block), &conditions);
}

/* The envelopes of a block that never runs may be anything, so they must not make the nest's filter fail. */
static void doubt(struct ptx_nest *nest, uint32_t block, struct ptx_term is_wrong)
{
    struct ptx_code *code = &nest->checks->code;
    nest->is_unsure = ptx_either(code, nest->is_unsure, ptx_both(code, is_wrong, may_run(nest, block)));
}

static void doubt_above(struct ptx_nest *nest, uint32_t block, struct ptx_term term, uint64_t most)
{
    doubt(nest, block,
          ptx_compare(&nest->checks->code, "gt", 'u', term, ptx_constant((int64_t)most, term.bits), ptx_no_term));
}

/* Envelopes are passed by pointer, since several levels of recursion would each have a few on the stack. */
static struct ptx_envelope *copy_of(const struct ptx_nest *nest, const struct ptx_envelope *envelope)
{
    struct ptx_envelope *copy = ptx_new(nest->checks->function->arena, struct ptx_envelope, 1);
    *copy = *envelope;
    return copy;
}

static const struct ptx_envelope *fixed(const struct ptx_nest *nest, struct ptx_term value)
{
    return copy_of(nest, &(struct ptx_envelope){value, ptx_constant(0, 64), ptx_constant(0, 32), 0});
}

static struct ptx_envelope *capped(struct ptx_nest *nest, uint32_t block, const struct ptx_envelope *a, uint64_t most)
{
    struct ptx_envelope *result = copy_of(nest, a);
    if (a->most > most)
        doubt_above(nest, block, a->spread, result->most = most);
    return result;
}

static const struct ptx_envelope *plus(struct ptx_nest *nest, uint32_t block, const struct ptx_envelope *a,
                                       const struct ptx_envelope *b)
{
    struct ptx_code *code = &nest->checks->code;
    if (a == none || b == none)
        return none;
    struct ptx_envelope sum = {.low = ptx_add(code, a->low, b->low), .most = a->most + b->most};
    sum.spread = ptx_add(code, a->spread, b->spread);
    sum.grain = a->grain.is_constant && b->grain.is_constant ? ptx_constant(a->grain.constant | b->grain.constant, 32)
                                                             : ptx_binary(code, "or.b", a->grain, b->grain);
    return capped(nest, block, &sum, MAX_SPREAD);
}

static const struct ptx_envelope *times(struct ptx_nest *nest, uint32_t block, const struct ptx_envelope *a,
                                        struct ptx_term factor)
{
    struct ptx_code *code = &nest->checks->code;
    if (a == none || (factor.is_constant && factor.constant != (int32_t)factor.constant))
        return none;
    struct ptx_term narrow = ptx_resize(code, factor, 32, false), back = ptx_constant(0, factor.bits);
    struct ptx_envelope *product;
    if (factor.is_constant) {
        int64_t size = factor.constant < 0 ? -factor.constant : factor.constant;
        product = capped(nest, block, a, MAX_SPREAD / cg_max((uint64_t)size, 1));
        product->spread = ptx_multiply(code, product->spread, ptx_constant(size, 64));
        product->most *= (uint64_t)size;
        if (factor.constant < 0)
            back = ptx_resize(code, product->spread, factor.bits, false);
    } else {
        if (factor.bits == 64)
            doubt_above(nest, block, ptx_offset(code, factor, 1LL << 31), UINT32_MAX);
        struct ptx_term size = ptx_temporary(code, 32), spread = ptx_temporary(code, 64);
        ptx_emit(code, "abs.s32 %s, %s;", size.text, narrow.text);
        product = capped(nest, block, a, INT32_MAX);
        struct ptx_term count = ptx_resize(code, a->spread, 32, false);
        ptx_emit(code, "mul.wide.u32 %s, %s, %s;", spread.text, count.text, size.text);
        product->spread = spread;
        product->most <<= 31;
        product = capped(nest, block, product, (1ULL << 48) - 1);
        struct ptx_term is_negative = ptx_compare(code, "lt", 's', narrow, ptx_constant(0, 32), ptx_no_term);
        back = ptx_select(code, is_negative, ptx_resize(code, spread, factor.bits, false), back);
    }
    product->low = ptx_subtract(code, ptx_multiply(code, a->low, factor), back);
    product->grain = ptx_multiply(code, a->grain, narrow);
    return product;
}

/* A 32-bit envelope stays the same in 64 bits only if it doesn't wrap around. */
static const struct ptx_envelope *resized(struct ptx_nest *nest, uint32_t block, const struct ptx_envelope *a,
                                          unsigned bits, bool is_signed)
{
    struct ptx_code *code = &nest->checks->code;
    if (a == none || a->low.bits == bits)
        return a;
    struct ptx_envelope *result = copy_of(nest, a);
    result->low = ptx_resize(code, a->low, bits, is_signed);
    if (bits == 64 && a->most) {
        struct ptx_term top = ptx_constant(is_signed ? INT32_MAX : (int64_t)UINT32_MAX, 64);
        doubt(nest, block, ptx_compare(code, "gt", 's', ptx_add(code, result->low, a->spread), top, ptx_no_term));
        result->most = cg_min(a->most, UINT32_MAX);
    }
    return result;
}

/* Emits the total of a sum's addends, or gives no term if they aren't invariant. */
static struct ptx_term added_by(struct ptx_nest *nest, const struct ptx_sum *sum)
{
    struct ptx_code *code = &nest->checks->code;
    struct ptx_term total = ptx_constant(0, code->function->values.items[sum->phi].bits);
    for (const struct ptx_addend *addend = sum->addends; addend < sum->addends + sum->count; addend++) {
        if (!is_invariant(nest, addend->operand))
            return ptx_no_term;
        struct ptx_term term = ptx_evaluate(code, addend->operand, total.bits);
        total = addend->is_subtracted ? ptx_subtract(code, total, term) : ptx_add(code, total, term);
    }
    return total;
}

static const struct ptx_envelope *iterations_under(struct ptx_nest *nest, uint32_t header,
                                                   const struct ptx_counted_test *counted)
{
    struct ptx_code *code = &nest->checks->code;
    struct ptx_operand initial = ptx_counter_input(code->function, counted->tested.phi, true);
    struct ptx_term lead = added_by(nest, &counted->tested), step = added_by(nest, &counted->step);
    if (!lead.bits || !step.bits || !is_invariant(nest, &initial) || !is_invariant(nest, counted->test.right))
        return none;
    struct ptx_term first = ptx_add(code, ptx_evaluate(code, &initial, step.bits), lead);
    struct ptx_term repeats = ptx_estimate_repeats(code, &counted->test, first, step);
    doubt(nest, header, ptx_is_miscounted(code, &counted->test, first, step, repeats, ptx_no_term));
    struct ptx_term spread = ptx_resize(code, ptx_resize(code, repeats, 32, false), 64, false);
    return copy_of(nest, &(struct ptx_envelope){ptx_constant(0, 64), spread, ptx_constant(1, 32), INT32_MAX});
}

/* The envelope of a loop's iteration number. Any one of its exits will do, if it is the same each time round. */
static const struct ptx_envelope *iterations_of(struct ptx_nest *nest, uint32_t loop)
{
    const struct ptx_function *function = nest->checks->function;
    const struct ptx_loop *shape = &function->loops.items[loop];
    struct ptx_nest_memo *memo = &nest->loops[loop];
    if (is_known(nest, memo))
        return memo->result;
    *memo = (struct ptx_nest_memo){nest->checks->code.generation, PTX_NONE, (void *)none};
    struct ptx_conditions conditions = ptx_conditions_at(function, shape->latch, shape->header);
    struct ptx_counted_test *counted = ptx_new(function->arena, struct ptx_counted_test, 1);
    for (uint32_t i = 0; i < conditions.count && memo->result == none; i++)
        if (ptx_read_counted_test(function, loop, &conditions.items[i], counted))
            memo->result = (void *)iterations_under(nest, shape->header, counted);
    memo->test_block = memo->result == none ? PTX_NONE : counted->block;
    return memo->result;
}

static const struct ptx_envelope *envelope_of(struct ptx_nest *nest, const struct ptx_operand *operand, unsigned bits,
                                              unsigned depth);

/* How far a counter gets from its first value. */
static const struct ptx_envelope *travel_of(struct ptx_nest *nest, uint32_t loop, uint32_t phi)
{
    const struct ptx_function *function = nest->checks->function;
    uint32_t header = function->loops.items[loop].header;
    struct ptx_sum *sum = ptx_new(function->arena, struct ptx_sum, 1);
    struct ptx_term step = ptx_find_step(function, phi, sum) ? added_by(nest, sum) : ptx_no_term;
    return step.bits ? times(nest, header, resized(nest, header, iterations_of(nest, loop), step.bits, false), step)
                     : none;
}

static struct ptx_term may_arrive(struct ptx_nest *nest, uint32_t block, unsigned edge)
{
    uint32_t from = nest->checks->function->blocks.items[block].predecessors.items[edge];
    struct ptx_conditions conditions = {0};
    ptx_add_edge_conditions(nest->checks->function, from, block, &conditions);
    return and_invariants(nest, may_run(nest, from), &conditions);
}

/* Where two paths join, as after a loop that may be skipped, invariant conditions must say which one is taken. */
static const struct ptx_envelope *joined(struct ptx_nest *nest, uint32_t block, const struct ptx_envelope *a,
                                         const struct ptx_envelope *b)
{
    struct ptx_code *code = &nest->checks->code;
    if (a == none || b == none)
        return none;
    struct ptx_term takes_a = may_arrive(nest, block, 0), takes_b = may_arrive(nest, block, 1);
    if (!takes_a.bits || !takes_b.bits)
        return none;
    doubt(nest, block, ptx_both(code, takes_a, takes_b));
    struct ptx_envelope *result = copy_of(nest, none);
    result->low = ptx_select(code, takes_a, a->low, b->low);
    result->spread = ptx_select(code, takes_a, a->spread, b->spread);
    result->grain = ptx_select(code, takes_a, a->grain, b->grain);
    result->most = cg_max(a->most, b->most);
    return result;
}

static const struct ptx_envelope *envelope_of_phi(struct ptx_nest *nest, uint32_t value, unsigned depth)
{
    const struct ptx_function *function = nest->checks->function;
    const struct ptx_value *phi = &function->values.items[value];
    uint32_t block = phi->defined.block, loop = ptx_loop_of_phi(function, value);
    const struct ptx_block *dominator = &function->blocks.items[function->blocks.items[block].dominator];
    const struct ptx_operand *fork = function->instructions.items[dominator->last].guard;
    if (loop == PTX_NONE && (ptx_input_count(function, phi) != 2 || ptx_is_back_edge(function, phi, 1) || !fork ||
                             !is_invariant(nest, fork)))
        return none;
    struct ptx_operand first = ptx_value_operand(phi->inputs[0]), second = ptx_value_operand(phi->inputs[1]);
    const struct ptx_envelope *a = envelope_of(nest, &first, phi->bits, depth);
    return loop == PTX_NONE ? joined(nest, block, a, envelope_of(nest, &second, phi->bits, depth))
                            : plus(nest, block, a, travel_of(nest, loop, value));
}

static const struct ptx_envelope *envelope_of_product(struct ptx_nest *nest, const struct ptx_instruction *formula,
                                                      unsigned bits, unsigned depth)
{
    struct ptx_code *code = &nest->checks->code;
    struct ptx_type type = formula->opcode->type;
    bool is_shift = formula->opcode->operation == OP_SHL;
    unsigned slot = is_shift || is_invariant(nest, &formula->operands[2]) ? 2 : 1;
    if (!is_invariant(nest, &formula->operands[slot]))
        return none;
    const struct ptx_envelope *varying = envelope_of(nest, &formula->operands[3 - slot], type.bits, depth);
    struct ptx_term factor = ptx_evaluate(code, &formula->operands[slot], is_shift ? 32 : type.bits);
    if (is_shift && factor.is_constant && factor.constant >= 0 && factor.constant < 31)
        factor = ptx_constant(1LL << factor.constant, bits);
    else if (is_shift)
        factor = ptx_binary(code, "shl.b", ptx_constant(1, bits), factor);
    factor = ptx_resize(code, factor, bits, type.is_signed);
    return times(nest, formula->block, resized(nest, formula->block, varying, bits, type.is_signed), factor);
}

static const struct ptx_envelope *envelope_of_formula(struct ptx_nest *nest, const struct ptx_instruction *formula,
                                                      unsigned bits, unsigned depth)
{
    const struct ptx_opcode *opcode = formula->opcode;
    enum ptx_operation operation = opcode->operation;
    uint32_t block = formula->block;
    if (opcode->type.bits < 32 || opcode->source_type.bits < 32)
        return none;
    if (operation == OP_MUL || operation == OP_SHL)
        return envelope_of_product(nest, formula, bits, depth);
    if (operation == OP_MAD) {
        const struct ptx_envelope *product = envelope_of_product(nest, formula, bits, depth);
        return plus(nest, block, product, envelope_of(nest, &formula->operands[3], bits, depth));
    }
    bool adds = operation == OP_ADD || (operation == OP_OR && ptx_or_adds(&nest->checks->facts, formula));
    bool copies =
        operation == OP_MOV || operation == OP_CVT || (operation == OP_CVTA && opcode->spaces[0] == SPACE_GLOBAL);
    if (!adds && !copies && operation != OP_SUB && operation != OP_NEG && operation != OP_NOT)
        return none;
    const struct ptx_envelope *a = envelope_of(nest, &formula->operands[1], opcode->source_type.bits, depth);
    if (copies)
        return resized(nest, block, a, bits, opcode->source_type.is_signed);
    if (operation == OP_NEG || operation == OP_NOT)
        return plus(nest, block, times(nest, block, a, ptx_constant(-1, bits)),
                    fixed(nest, ptx_constant(operation == OP_NOT ? -1 : 0, bits)));
    const struct ptx_envelope *b = envelope_of(nest, &formula->operands[2], bits, depth);
    return plus(nest, block, a, adds ? b : times(nest, block, b, ptx_constant(-1, bits)));
}

/* A value that follows no counter may still have a small range by construction, as a byte has. */
static const struct ptx_envelope *envelope_of_range(struct ptx_nest *nest, const struct ptx_operand *operand,
                                                    unsigned bits)
{
    struct ptx_range range = ptx_range_of(&nest->checks->facts, operand, (struct ptx_origin){0}, bits);
    int64_t grain = 1LL << cg_min(range.zeros, 30), low = (range.low + grain - 1) & -grain;
    int64_t spread = (range.high & -grain) - low;
    if (!range.is_bounded || spread < 0 || spread / grain >= MAX_CHOICES)
        return none;
    return copy_of(nest, &(struct ptx_envelope){ptx_constant(low, bits), ptx_constant(spread, 64),
                                                ptx_constant(grain, 32), (uint64_t)spread});
}

static const struct ptx_envelope *envelope_of(struct ptx_nest *nest, const struct ptx_operand *operand, unsigned bits,
                                              unsigned depth)
{
    const struct ptx_function *function = nest->checks->function;
    struct ptx_nest_memo *memo = &nest->values[operand->kind == OPERAND_REGISTER ? operand->value : 0];
    ptx_spend(function->job, 1);
    if (is_known(nest, memo))
        return memo->result;
    if (is_invariant(nest, operand))
        return fixed(nest, ptx_evaluate(&nest->checks->code, operand, bits));
    if (memo == nest->values || depth == MAX_DEPTH)
        return none;
    struct ptx_operand whole = ptx_value_operand(operand->value);
    const struct ptx_instruction *formula = ptx_integer_formula(function, &whole);
    const struct ptx_envelope *result = none;
    if (formula)
        result = envelope_of_formula(nest, formula, bits, depth + 1);
    else if (function->values.items[whole.value].kind == VALUE_PHI)
        result = envelope_of_phi(nest, whole.value, depth + 1);
    result = result == none ? envelope_of_range(nest, &whole, bits) : result;
    *memo = (struct ptx_nest_memo){.generation = nest->checks->code.generation, .result = (void *)result};
    return result;
}

/* A counter's envelope includes the value that ends its loop, which an access after the loop's test never sees. */
static bool follows_a_test(const struct ptx_nest *nest, uint32_t block)
{
    const struct ptx_function *function = nest->checks->function;
    for (uint32_t loop = function->blocks.items[block].loop; loop <= nest->loop;
         loop = function->loops.items[loop].parent) {
        uint32_t test = is_known(nest, &nest->loops[loop]) ? nest->loops[loop].test_block : PTX_NONE;
        if (test != PTX_NONE && test != block && ptx_dominates(function, test, block))
            return true;
    }
    return false;
}

struct ptx_envelope ptx_base_envelope(struct ptx_nest *nest, const struct ptx_access *access, uint32_t block)
{
    const struct ptx_function *function = nest->checks->function;
    const struct ptx_operand *base = &access->base;
    unsigned bits = ptx_address_bits(access);
    const struct ptx_envelope *envelope =
        envelope_of(nest, base, base->kind == OPERAND_REGISTER ? function->values.items[base->value].bits : bits, 0);
    if (envelope == none || follows_a_test(nest, function->instructions.items[access->instruction].block))
        return *none;
    if (access->origin.kind == ORIGIN_SYMBOL && ptx_has_static_size(ptx_symbol(function, access->origin.root)) &&
        envelope->spread.is_constant && envelope->most >= ptx_array_size(&nest->checks->facts, access->origin))
        return *none;
    return *capped(nest, block, resized(nest, block, envelope, bits, false),
                   bits == 32 ? MAX_WINDOW_SPREAD : MAX_SPREAD);
}
