/* Interval arithmetic over a function's values. It proves some accesses in bounds or aligned, as in bins[i & 255]. */
#include "libguard/ptx/analysis/ranges.h"
#include "libguard/ptx/analysis/frames.h"

#include <string.h>

#define MAX_BOUND (1LL << 40)
#define ALL_ZEROS 64U
#define MAX_ROUNDS 8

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

struct ptx_range ptx_range_of(const struct ptx_facts *facts, const struct ptx_operand *operand,
                              struct ptx_origin origin, unsigned bits)
{
    struct ptx_origin own = ptx_origin_of(facts, operand);
    if (ptx_has_root(own) && (!ptx_same_root(own, origin) || own.kind == ORIGIN_CARRIED))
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

static struct ptx_range computed(const struct ptx_facts *facts, const struct ptx_instruction *instruction,
                                 struct ptx_origin origin)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    struct ptx_type type = opcode->source_type;
    enum ptx_operation operation = opcode->operation;
    bool is_product = operation == OP_MUL || operation == OP_MAD, is_wide = opcode->modifiers & MOD_WIDE;
    struct ptx_range in[4] = {0};
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        bool is_factor = is_product && i < 3;
        unsigned bits = is_wide && !is_factor ? 2U * type.bits : type.bits;
        in[i] = ptx_range_of(facts, &instruction->operands[i], is_factor ? no_root : origin, bits);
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

static struct ptx_range range_of_result(const struct ptx_facts *facts, uint32_t value)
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
        range = computed(facts, instruction, origin);
    return instruction->guard ? either(range, input_range(facts, function->values.items[value].previous, value))
                              : range;
}

/* Only alignment is followed around a loop. Each round lowers what is assumed of it, and says whether it held. */
static bool run_round(struct ptx_facts *facts, uint8_t *assumed_zeros)
{
    const struct ptx_function *function = facts->function;
    for (uint32_t i = 0; i < function->value_order.count; i++) {
        uint32_t value = function->value_order.items[i];
        const struct ptx_value *phi = &function->values.items[value];
        struct ptx_range range =
            phi->kind == VALUE_PHI ? input_range(facts, phi->inputs[0], value) : range_of_result(facts, value);
        for (uint32_t k = 1; phi->kind == VALUE_PHI && k < ptx_input_count(function, phi); k++)
            range = either(range, ptx_is_back_edge(function, phi, k) ? unbounded(assumed_zeros[value])
                                                                     : input_range(facts, phi->inputs[k], value));
        facts->ranges[value] = range;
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
