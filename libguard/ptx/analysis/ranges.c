/* Interval arithmetic over a function's values. It proves some accesses in bounds or aligned, as in bins[i & 255]. */
#include "libguard/ptx/analysis/ranges.h"
#include "libguard/ptx/analysis/counters.h"
#include "libguard/ptx/analysis/frames.h"
#include "libguard/ptx/ir/cfg.h"

#include <string.h>

#define MAX_BOUND (1LL << 40)
#define ALL_ZEROS 64U
#define MAX_ROUNDS 8
#define MAX_STEPS                                                                                      \
    24U /* instructions that are looked at again for one operand, in the light of a place's conditions \
         */

/* What the branches that lead to one place say about values there. */
struct place {
    struct ptx_test tests[PTX_MAX_CONDITIONS];
    uint32_t count;
    unsigned steps_left;
};

static const struct ptx_range unknown = {0};
static const struct ptx_origin no_root = {0};

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static struct ptx_range between(int64_t low, int64_t high, uint64_t zeros)
{
    struct ptx_range range = {.zeros = (uint8_t)cg_min(zeros, ALL_ZEROS)};
    if (low >= -MAX_BOUND && high <= MAX_BOUND)
        range = (struct ptx_range){true, range.zeros, low, high};
    return range;
}

static struct ptx_range unbounded(uint64_t zeros)
{
    return between(INT64_MIN, INT64_MAX, zeros);
}

static struct ptx_range exactly(int64_t value)
{
    return between(value, value, value ? (unsigned)__builtin_ctzll((uint64_t)value) : ALL_ZEROS);
}

static struct ptx_range either(struct ptx_range a, struct ptx_range b)
{
    uint64_t zeros = cg_min(a.zeros, b.zeros);
    return a.is_bounded && b.is_bounded ? between(lesser(a.low, b.low), greater(a.high, b.high), zeros)
                                        : unbounded(zeros);
}

static struct ptx_range plus(struct ptx_range a, struct ptx_range b)
{
    uint64_t zeros = cg_min(a.zeros, b.zeros);
    return a.is_bounded && b.is_bounded ? between(a.low + b.low, a.high + b.high, zeros) : unbounded(zeros);
}

static struct ptx_range times(struct ptx_range a, struct ptx_range b)
{
    int64_t corners[4];
    uint64_t zeros = (uint64_t)a.zeros + b.zeros;
    if (!a.is_bounded || !b.is_bounded || __builtin_mul_overflow(a.low, b.low, &corners[0]) ||
        __builtin_mul_overflow(a.low, b.high, &corners[1]) || __builtin_mul_overflow(a.high, b.low, &corners[2]) ||
        __builtin_mul_overflow(a.high, b.high, &corners[3]))
        return unbounded(zeros);
    return between(lesser(lesser(corners[0], corners[1]), lesser(corners[2], corners[3])),
                   greater(greater(corners[0], corners[1]), greater(corners[2], corners[3])), zeros);
}

/* The range that the same bits stand for when they are read as `type`, which may be signed or unsigned. */
static struct ptx_range read_as(struct ptx_range range, struct ptx_type type)
{
    if (type.bits > 32)
        return type.is_signed || range.low >= 0 ? range : unbounded(range.zeros);
    int64_t low = type.is_signed ? -(1LL << (type.bits - 1)) : 0, high = low + (1LL << type.bits) - 1;
    return range.is_bounded && range.low >= low && range.high <= high ? range : between(low, high, range.zeros);
}

static bool is_nonnegative(struct ptx_range range)
{
    return range.is_bounded && range.low >= 0;
}

static struct ptx_range special_range(const struct ptx_function *function, struct ptx_span name)
{
    static const uint32_t hardware_limits[] = {1024, 1024, 64};
    enum { WARP_SIZE = 32 };
    if (ptx_span_is(function->job, name, "%laneid"))
        return between(0, WARP_SIZE - 1, 0);
    bool is_index = ptx_span_starts_with(function->job, name, "%tid.");
    unsigned axis = (unsigned)(function->job->text[name.start + name.length - 1] - 'x');
    if (axis >= 3 || (!is_index && !ptx_span_starts_with(function->job, name, "%ntid.")))
        return unknown;
    uint32_t stated = function->definition->max_threads[axis];
    return between(!is_index, (int64_t)cg_min(stated ? stated : UINT32_MAX, hardware_limits[axis]) - is_index, 0);
}

/* Whether the operand's own range is an offset from the root of `origin`, or a plain number. */
static bool is_relative_to(const struct ptx_facts *facts, const struct ptx_operand *operand, struct ptx_origin origin)
{
    struct ptx_origin own = ptx_origin_of(facts, operand);
    return !ptx_has_root(own) || (ptx_same_root(own, origin) && own.kind != ORIGIN_CARRIED);
}

struct ptx_range ptx_range_of(const struct ptx_facts *facts, const struct ptx_operand *operand,
                              struct ptx_origin origin, unsigned bits)
{
    if (!is_relative_to(facts, operand, origin))
        return unknown;
    switch (operand->kind) {
    case OPERAND_REGISTER:
        return plus(facts->ranges[operand->value], exactly(operand->integer));
    case OPERAND_INTEGER:
    case OPERAND_SYMBOL:
        return exactly(ptx_wrap((uint64_t)operand->integer, bits));
    case OPERAND_SPECIAL:
        return operand->integer ? unknown : special_range(facts->function, operand->text);
    default:
        return unknown;
    }
}

bool ptx_or_adds(const struct ptx_facts *facts, const struct ptx_instruction *instruction)
{
    unsigned zeros = ptx_range_of(facts, &instruction->operands[1], no_root, instruction->opcode->type.bits).zeros;
    return instruction->opcode->operation == OP_OR && instruction->operands[2].kind == OPERAND_INTEGER &&
           (uint64_t)instruction->operands[2].integer >> cg_min(zeros, 31) == 0;
}

static struct ptx_range bitwise(enum ptx_operation operation, struct ptx_range a, struct ptx_range b)
{
    if (operation == OP_AND) {
        int64_t high = lesser(is_nonnegative(a) ? a.high : INT64_MAX, is_nonnegative(b) ? b.high : INT64_MAX);
        return between(0, high, cg_max(a.zeros, b.zeros));
    }
    if (!is_nonnegative(a) || !is_nonnegative(b))
        return unbounded(cg_min(a.zeros, b.zeros));
    int64_t all_bits = (int64_t)(UINT64_MAX >> __builtin_clzll((uint64_t)(a.high | b.high | 1)));
    return between(0, lesser(all_bits, a.high + b.high), cg_min(a.zeros, b.zeros));
}

static struct ptx_range extreme(enum ptx_operation operation, struct ptx_range a, struct ptx_range b)
{
    int64_t (*pick)(int64_t, int64_t) = operation == OP_MIN ? lesser : greater;
    if (!a.is_bounded || !b.is_bounded)
        return either(a, b);
    return between(pick(a.low, b.low), pick(a.high, b.high), cg_min(a.zeros, b.zeros));
}

static struct ptx_range divided(enum ptx_operation operation, struct ptx_range a, struct ptx_range b)
{
    if (!b.is_bounded || b.low <= 0)
        return unknown;
    if (operation == OP_REM)
        return between(is_nonnegative(a) ? 0 : 1 - b.high, b.high - 1, 0);
    return is_nonnegative(a) ? between(a.low / b.high, a.high / b.low, 0) : unknown;
}

static struct ptx_range shifted(enum ptx_operation operation, struct ptx_range a, struct ptx_range count,
                                struct ptx_type type)
{
    if (!is_nonnegative(count) || count.low != count.high || count.low >= lesser(type.bits, 62))
        return operation == OP_SHL ? unbounded(a.zeros) : unknown;
    if (operation == OP_SHL)
        return times(a, exactly(1LL << count.low));
    a = read_as(a, type);
    return a.is_bounded ? between(a.low >> count.low, a.high >> count.low, 0) : unknown;
}

static struct ptx_range range_at(const struct ptx_facts *facts, struct place *place, const struct ptx_operand *operand,
                                 struct ptx_origin origin, unsigned bits);

static struct ptx_range computed(const struct ptx_facts *facts, struct place *place,
                                 const struct ptx_instruction *instruction, struct ptx_origin origin)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    struct ptx_type type = opcode->source_type;
    enum ptx_operation operation = opcode->operation;
    bool is_product = operation == OP_MUL || operation == OP_MAD, is_wide = opcode->modifiers & MOD_WIDE;
    struct ptx_range in[4] = {0};
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        bool is_factor = is_product && i < 3;
        unsigned bits = is_wide && !is_factor ? 2U * type.bits : type.bits;
        in[i] = range_at(facts, place, &instruction->operands[i], is_factor ? no_root : origin, bits);
        if (is_factor && is_wide)
            in[i] = read_as(in[i], type);
    }
    switch (operation) {
    case OP_MOV:
        return in[1];
    case OP_CVTA:
        return ptx_has_root(origin) ? in[1] : unknown;
    case OP_CVT:
        return ptx_has_root(origin) ? in[1] : read_as(in[1], type);
    case OP_ADD:
        return plus(in[1], in[2]);
    case OP_SUB:
        return plus(in[1], times(in[2], exactly(-1)));
    case OP_MUL:
        return times(in[1], in[2]);
    case OP_MAD:
        return plus(times(in[1], in[2]), in[3]);
    case OP_SELP:
        return either(in[1], in[2]);
    case OP_NEG:
        return times(in[1], exactly(-1));
    case OP_SHL:
    case OP_SHR:
        return shifted(operation, in[1], in[2], type);
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return ptx_has_root(origin) ? unknown : bitwise(operation, in[1], in[2]);
    case OP_MIN:
    case OP_MAX:
        return extreme(operation, read_as(in[1], type), read_as(in[2], type));
    case OP_DIV:
    case OP_REM:
        return divided(operation, read_as(in[1], type), read_as(in[2], type));
    case OP_BFE:
        return !type.is_signed && is_nonnegative(in[3]) && in[3].high < 32 ? between(0, (1LL << in[3].high) - 1, 0)
                                                                           : unknown;
    default:
        return unknown;
    }
}

static struct ptx_range input_range(const struct ptx_facts *facts, uint32_t input, uint32_t value)
{
    struct ptx_operand operand = ptx_value_operand(input);
    return ptx_range_of(facts, &operand, facts->origins[value], 0);
}

static struct ptx_range range_of_result(const struct ptx_facts *facts, struct place *place, uint32_t value)
{
    const struct ptx_function *function = facts->function;
    const struct ptx_instruction *instruction = ptx_writer(function, value);
    struct ptx_origin origin = facts->origins[value];
    struct ptx_type type = instruction->opcode->type;
    struct ptx_range range = unknown;
    if (origin.kind == ORIGIN_VALUE && origin.root == value)
        return exactly(0);
    if (origin.array && ptx_selects_frame_array(function, instruction))
        range = exactly(0);
    else if (instruction->opcode->operation == OP_LOAD && type.bits && type.bits < 32 && !type.is_float)
        range = read_as(unknown, type);
    else if (ptx_is_integer_arithmetic(function, instruction))
        range = computed(facts, place, instruction, origin);
    return instruction->guard ? either(range, input_range(facts, function->values.items[value].previous, value))
                              : range;
}

/* The part of `range` in which the left side of a true test lies, if its right side lies in `other`. */
static struct ptx_range narrowed(struct ptx_range range, const struct ptx_test *test, struct ptx_range other)
{
    enum ptx_comparison comparison = test->comparison;
    struct ptx_range own = read_as(range, test->type);
    other = read_as(other, test->type);
    if (!other.is_bounded)
        return range;
    int64_t low = own.is_bounded ? own.low : test->type.is_signed ? INT64_MIN : 0;
    int64_t high = own.is_bounded ? own.high : INT64_MAX;
    if (comparison == COMPARE_LT || comparison == COMPARE_LE || comparison == COMPARE_EQ)
        high = lesser(high, other.high - (comparison == COMPARE_LT));
    if (comparison == COMPARE_GT || comparison == COMPARE_GE || comparison == COMPARE_EQ)
        low = greater(low, other.low + (comparison == COMPARE_GT));
    if (comparison == COMPARE_NE && other.low == other.high) {
        low += low == other.low;
        high -= high == other.low;
    }
    own = between(low, high & -(1LL << cg_min(range.zeros, 15)), range.zeros);
    bool is_tighter = !range.is_bounded || own.high - own.low < range.high - range.low;
    return own.is_bounded && own.low <= own.high && is_tighter ? own : range;
}

static struct ptx_range narrowed_at(const struct ptx_facts *facts, const struct place *place, uint32_t value,
                                    struct ptx_range range)
{
    for (uint32_t i = place->count; value && !ptx_has_root(facts->origins[value]) && i--;) {
        struct ptx_test test = place->tests[i];
        if (test.right->kind == OPERAND_REGISTER && test.right->value == value)
            test = ptx_mirrored(test);
        if (test.left->kind == OPERAND_REGISTER && test.left->value == value)
            range = narrowed(range, &test, ptx_range_of(facts, test.right, no_root, test.type.bits));
    }
    return range;
}

/* Like ptx_range_of(), but if there is a `place`, the operand's formula is worked through again with its tests. */
static struct ptx_range range_at(const struct ptx_facts *facts, struct place *place, const struct ptx_operand *operand,
                                 struct ptx_origin origin, unsigned bits)
{
    if (!place || operand->kind != OPERAND_REGISTER || !is_relative_to(facts, operand, origin))
        return ptx_range_of(facts, operand, origin, bits);
    struct ptx_range range = facts->ranges[operand->value];
    if (place->steps_left && ptx_integer_formula(facts->function, operand)) {
        place->steps_left--;
        range = range_of_result(facts, place, operand->value);
    }
    return plus(narrowed_at(facts, place, operand->value, range), exactly(operand->integer));
}

static struct place place_at(const struct ptx_function *function, uint32_t block, uint32_t next)
{
    struct ptx_conditions conditions = ptx_conditions_at(function, block, next);
    struct place place = {0};
    for (uint32_t i = 0; i < conditions.count; i++)
        place.count += ptx_read_test(function, &conditions.items[i].predicate, &place.tests[place.count]);
    return place;
}

static struct ptx_range range_in(const struct ptx_facts *facts, struct place *place, struct ptx_operand operand,
                                 struct ptx_origin origin, unsigned bits)
{
    place->steps_left = MAX_STEPS;
    return range_at(facts, place, &operand, origin, bits);
}

struct ptx_range ptx_range_in_block(const struct ptx_facts *facts, uint32_t block, const struct ptx_operand *operand,
                                    struct ptx_origin origin)
{
    struct place place = place_at(facts->function, block, PTX_NONE);
    return range_in(facts, &place, *operand, origin, 64);
}

/* What a round knows about the loop whose header it is in. */
struct loop_facts {
    uint32_t loop;
    struct place entry, back_edge;
    struct ptx_range repeats; /* how often it may go round again */
};

/* The range of an operand in the loop. It is unknown if the operand `must_stay` the same, and may not. */
static struct ptx_range range_in_loop(const struct ptx_facts *facts, struct loop_facts *loop,
                                      const struct ptx_operand *operand, struct ptx_origin origin, unsigned bits,
                                      bool must_stay)
{
    const struct ptx_function *function = facts->function;
    struct ptx_range range = range_in(facts, &loop->entry, *operand, origin, bits);
    bool stays = operand->kind != OPERAND_REGISTER || range.low == range.high ||
                 ptx_dominates(function, function->values.items[operand->value].defined.block,
                               function->loops.items[loop->loop].entry);
    return stays || !must_stay ? range : unknown;
}

static struct ptx_range added_by(const struct ptx_facts *facts, struct loop_facts *loop, const struct ptx_sum *sum,
                                 bool must_stay)
{
    struct ptx_range total = exactly(0);
    for (const struct ptx_addend *addend = sum->addends; addend < sum->addends + sum->count; addend++) {
        struct ptx_range range = range_in_loop(facts, loop, addend->operand, no_root,
                                               facts->function->values.items[sum->phi].bits, must_stay);
        total = plus(total, times(range, exactly(addend->is_subtracted ? -1 : 1)));
    }
    return total;
}

/* How many steps it takes to land on a limit that lies `gap` away. Unknown if the steps may miss it. */
static struct ptx_range steps_to_reach(struct ptx_range gap, struct ptx_range step)
{
    if (!step.is_bounded || step.low != step.high || !step.low)
        return unknown;
    int64_t size = greater(step.low, -step.low);
    gap = times(gap, exactly(step.low / size));
    bool is_hit = (gap.low == gap.high ? gap.low : 1LL << (gap.zeros < 31 ? gap.zeros : 31)) % size == 0;
    return is_nonnegative(gap) && is_hit && size <= INT32_MAX ? between(0, gap.high / size, 0) : unknown;
}

/* How many steps it takes until an ordered test fails. Unknown if a step may wrap around first. */
static struct ptx_range steps_to_pass(const struct ptx_test *test, struct ptx_range first, struct ptx_range step,
                                      struct ptx_range limit)
{
    bool is_rising = test->comparison == COMPARE_LT || test->comparison == COMPARE_LE;
    bool is_strict = test->comparison == COMPARE_LT || test->comparison == COMPARE_GT;
    struct ptx_range direction = exactly(is_rising ? 1 : -1);
    first = times(read_as(first, test->type), direction);
    limit = times(read_as(limit, test->type), direction);
    step = times(step, direction);
    if (!first.is_bounded || !limit.is_bounded || !step.is_bounded || step.low <= 0)
        return unknown;
    int64_t last = limit.high - is_strict;
    struct ptx_range farthest = times(exactly(last + step.high), direction), wrapped = read_as(farthest, test->type);
    if (!wrapped.is_bounded || wrapped.low != farthest.low || wrapped.high != farthest.high)
        return unknown;
    return between(0, last < first.low ? 0 : (last - first.low) / step.low + 1, 0);
}

static struct ptx_range repeats_under(const struct ptx_facts *facts, struct loop_facts *loop,
                                      const struct ptx_counted_test *counted)
{
    const struct ptx_test *test = &counted->test;
    struct ptx_origin origin = facts->origins[counted->tested.phi], other = ptx_origin_of(facts, test->right);
    bool must_hit = test->comparison == COMPARE_NE;
    /* Offsets from one root differ exactly if the addresses do, but their order says nothing if an address wraps. */
    if (ptx_has_root(origin) && (!must_hit || !ptx_same_root(origin, other) || origin.space != other.space))
        return unknown;
    struct ptx_operand initial = ptx_counter_input(facts->function, counted->tested.phi, true);
    struct ptx_range first =
        plus(range_in(facts, &loop->entry, initial, origin, 0), added_by(facts, loop, &counted->tested, true));
    struct ptx_range step = added_by(facts, loop, &counted->step, false);
    struct ptx_range limit = range_in_loop(facts, loop, test->right, origin, test->type.bits, must_hit);
    return must_hit ? steps_to_reach(plus(limit, times(first, exactly(-1))), step)
                    : steps_to_pass(test, first, step, limit);
}

static void enter_loop(const struct ptx_facts *facts, uint32_t index, struct loop_facts *loop)
{
    const struct ptx_function *function = facts->function;
    const struct ptx_loop *shape = &function->loops.items[index];
    *loop = (struct loop_facts){.loop = index,
                                .entry = place_at(function, shape->entry, shape->header),
                                .back_edge = place_at(function, shape->latch, shape->header)};
    struct ptx_conditions conditions = ptx_conditions_at(function, shape->latch, shape->header);
    for (uint32_t i = 0; i < conditions.count; i++) {
        struct ptx_counted_test counted;
        if (!ptx_read_counted_test(function, index, &conditions.items[i], &counted))
            continue;
        struct ptx_range repeats = repeats_under(facts, loop, &counted);
        if (repeats.is_bounded && (!loop->repeats.is_bounded || repeats.high < loop->repeats.high))
            loop->repeats = repeats;
    }
}

/* The bounds of a phi in the loop's header. Values that come later in the loop have no ranges yet, which is safe. */
static struct ptx_range range_around_loop(const struct ptx_facts *facts, struct loop_facts *loop, uint32_t phi,
                                          uint8_t assumed_zeros)
{
    struct ptx_origin origin = facts->origins[phi];
    struct ptx_operand next = ptx_counter_input(facts->function, phi, false);
    struct ptx_range first = range_in(facts, &loop->entry, ptx_counter_input(facts->function, phi, true), origin, 0);
    struct ptx_range later = unknown;
    struct ptx_sum step;
    if (loop->repeats.is_bounded && ptx_find_step(facts->function, phi, &step))
        later = plus(
            first, times(added_by(facts, loop, &step, false), between(loop->repeats.high > 0, loop->repeats.high, 0)));
    later.zeros = assumed_zeros;
    if (!later.is_bounded)
        later = range_in(facts, &loop->back_edge, next, origin, 0);
    else if (!ptx_has_root(origin))
        later = narrowed_at(facts, &loop->back_edge, next.value, later);
    return either(first, later);
}

static struct ptx_range range_of_phi(const struct ptx_facts *facts, struct loop_facts *loop, uint32_t value,
                                     uint8_t assumed_zeros)
{
    const struct ptx_function *function = facts->function;
    const struct ptx_value *phi = &function->values.items[value];
    struct ptx_range range = input_range(facts, phi->inputs[0], value);
    for (uint32_t k = 1; k < ptx_input_count(function, phi); k++)
        range = either(range, ptx_is_back_edge(function, phi, k) ? unbounded(assumed_zeros)
                                                                 : input_range(facts, phi->inputs[k], value));
    uint32_t index = ptx_loop_of_phi(function, value);
    if (index == PTX_NONE)
        return range;
    if (loop->loop != index)
        enter_loop(facts, index, loop);
    struct ptx_range bounds = range_around_loop(facts, loop, value, assumed_zeros);
    bounds.zeros = range.zeros;
    return bounds;
}

/* Alignment around a loop is guessed. Each round lowers what is assumed of it, and says whether it held. */
static bool run_round(struct ptx_facts *facts, uint8_t *assumed_zeros)
{
    const struct ptx_function *function = facts->function;
    struct loop_facts *loop = ptx_new(function->arena, struct loop_facts, 1);
    loop->loop = PTX_NONE;
    memset(facts->ranges, 0, function->values.count * sizeof *facts->ranges);
    for (uint32_t i = 0; i < function->value_order.count; i++) {
        uint32_t value = function->value_order.items[i];
        facts->ranges[value] = function->values.items[value].kind == VALUE_PHI
                                   ? range_of_phi(facts, loop, value, assumed_zeros[value])
                                   : range_of_result(facts, NULL, value);
    }
    bool holds = true;
    for (uint32_t i = 0; i < function->value_order.count; i++) {
        uint32_t value = function->value_order.items[i];
        const struct ptx_value *phi = &function->values.items[value];
        for (uint32_t k = 1; phi->kind == VALUE_PHI && k < ptx_input_count(function, phi); k++) {
            uint8_t zeros = input_range(facts, phi->inputs[k], value).zeros;
            holds &= zeros >= facts->ranges[value].zeros;
            assumed_zeros[value] = (uint8_t)cg_min(assumed_zeros[value], zeros);
        }
    }
    return holds;
}

void ptx_find_ranges(struct ptx_facts *facts)
{
    uint32_t count = facts->function->values.count;
    facts->ranges = ptx_new(facts->function->arena, struct ptx_range, count);
    uint8_t *assumed_zeros = memset(ptx_new(facts->function->arena, uint8_t, count), ALL_ZEROS, count);
    for (unsigned round = 1; !run_round(facts, assumed_zeros); round++)
        if (round == MAX_ROUNDS)
            memset(assumed_zeros, 0, count);
}
