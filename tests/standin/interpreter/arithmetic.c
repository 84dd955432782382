/* Instructions that touch only registers. Floats round to nearest, and are never fused or flushed to zero. */
#include "tests/standin/interpreter/machine.h"

#include <math.h>
#include <string.h>

#define BYTE_MASK 0xffU

double float_value(uint64_t bits, struct type type)
{
    double wide = 0;
    float narrow = 0;
    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &bits, sizeof narrow);
    return type.bits == 32 ? narrow : wide;
}

uint64_t float_bits(double value, struct type type)
{
    uint64_t bits = 0;
    float narrow = (float)value;
    if (type.bits != 32)
        memcpy(&bits, &value, sizeof value);
    else if (isnan(value))
        bits = INT32_MAX;
    else
        memcpy(&bits, &narrow, sizeof narrow);
    return bits;
}

static bool is_float(struct type type)
{
    return type.class == TYPE_FLOAT;
}

/* The number that an extended value stands for. */
static __int128 integer(uint64_t value, struct type type)
{
    return type.class == TYPE_SIGNED ? (__int128)(int64_t)value : (__int128)value;
}

static uint64_t saturate(long double value, struct type type)
{
    uint64_t largest = low_bits(UINT64_MAX, type.bits - (type.class == TYPE_SIGNED));
    long double smallest = type.class == TYPE_SIGNED ? -(long double)largest - 1 : 0;
    return isnan(value) ? 0 : (uint64_t)(__int128)fminl(fmaxl(value, smallest), (long double)largest);
}

static uint64_t product(const struct sources *in)
{
    unsigned __int128 whole = (unsigned __int128)integer(in->a, in->type) * (unsigned __int128)integer(in->b, in->type);
    return (uint64_t)(HAS(in->instruction, hi) ? whole >> in->type.bits : whole);
}

static uint64_t quotient(const struct sources *in)
{
    return in->b ? (uint64_t)(integer(in->a, in->type) / integer(in->b, in->type)) : UINT64_MAX;
}

static uint64_t smaller(uint64_t a, uint64_t b, struct type type)
{
    return integer(a, type) < integer(b, type) ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b, struct type type)
{
    return integer(a, type) > integer(b, type) ? a : b;
}

static double fused(const struct sources *in, double a, double b, double c)
{
    return in->type.bits == 32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
}

/* In `on_floats`, a, b and c are doubles. */
#define NUMERIC(name, on_integers, on_floats)                            \
    static uint64_t compute_##name(const struct sources *in)             \
    {                                                                    \
        if (!is_float(in->type))                                         \
            return on_integers;                                          \
        __attribute__((unused)) double a = float_value(in->a, in->type); \
        __attribute__((unused)) double b = float_value(in->b, in->type); \
        __attribute__((unused)) double c = float_value(in->c, in->type); \
        return float_bits(on_floats, in->type);                          \
    }

#define BITWISE(name, expression)                            \
    static uint64_t compute_##name(const struct sources *in) \
    {                                                        \
        return expression;                                   \
    }

NUMERIC(mul, product(in), (a * b))
NUMERIC(div, quotient(in), a / b)
NUMERIC(min, smaller(in->a, in->b, in->type), fmin(a, b))
NUMERIC(max, larger(in->a, in->b, in->type), fmax(a, b))
NUMERIC(neg, -in->a, -a)
NUMERIC(abs, (int64_t)in->a < 0 ? -in->a : in->a, fabs(a))
NUMERIC(fma, 0, fused(in, a, b, c))
NUMERIC(copysign, 0, copysign(b, a))
NUMERIC(sqrt, 0, sqrt(a))
NUMERIC(rsqrt, 0, 1 / sqrt(a))
NUMERIC(rcp, 0, 1 / a)
NUMERIC(ex2, 0, exp2(a))
NUMERIC(lg2, 0, log2(a))
NUMERIC(sin, 0, sin(a))
NUMERIC(cos, 0, cos(a))
BITWISE(rem, in->b ? in->a - quotient(in) * in->b : UINT64_MAX)
BITWISE(and, in->a & in->b)
BITWISE(or, in->a | in->b)
BITWISE(xor, in->a ^ in->b)
BITWISE(not, ~in->a)
BITWISE(cnot, in->a == 0)
BITWISE(selp, in->c & 1 ? in->a : in->b)
BITWISE(shl, (uint32_t)in->b >= in->type.bits ? 0 : in->a << (uint32_t)in->b)
BITWISE(shr, (uint64_t)(integer(in->a, in->type) >> cg_min((uint32_t)in->b, in->type.bits)))
BITWISE(popc, (uint64_t)__builtin_popcountll(in->a))
BITWISE(clz, in->a ? (uint64_t)__builtin_clzll(in->a) + in->type.bits - 64 : in->type.bits)

static uint64_t compute_brev(const struct sources *in)
{
    uint64_t reversed = 0;
    for (unsigned bit = 0; bit < in->type.bits; bit++)
        reversed = reversed << 1 | (in->a >> bit & 1);
    return reversed;
}

static uint64_t compute_bfind(const struct sources *in)
{
    uint64_t bits = integer(in->a, in->type) < 0 ? ~in->a : in->a;
    if (bits == 0)
        return UINT32_MAX;
    unsigned highest = 63U - (unsigned)__builtin_clzll(bits);
    return HAS(in->instruction, shiftamt) ? in->type.bits - 1 - highest : highest;
}

static uint64_t compute_bfe(const struct sources *in)
{
    uint8_t length = (uint8_t)cg_min(in->c & BYTE_MASK, 64);
    uint64_t field = (uint64_t)(integer(in->a, in->type) >> cg_min(in->b & BYTE_MASK, 64));
    return length ? extend(field, (struct type){in->type.class, length}) : 0;
}

static uint64_t compute_bfi(const struct sources *in)
{
    unsigned position = in->c & BYTE_MASK;
    if (position >= in->type.bits)
        return in->b;
    uint64_t mask = low_bits(UINT64_MAX, in->d & BYTE_MASK) << position;
    return (in->b & ~mask) | (in->a << position & mask);
}

static uint64_t compute_shf(const struct sources *in)
{
    uint64_t amount = HAS(in->instruction, clamp) ? cg_min(in->c, 32) : in->c % 32;
    uint64_t both = in->b << 32 | in->a;
    return HAS(in->instruction, l) ? both << amount >> 32 : both >> amount;
}

static uint64_t compute_prmt(const struct sources *in)
{
    uint64_t result = 0;
    for (unsigned byte = 0; byte < 4; byte++) {
        uint64_t selector = in->c >> 4 * byte;
        uint64_t chosen = (in->b << 32 | in->a) >> 8 * (selector % 8) & BYTE_MASK;
        result |= (selector & 8 ? (chosen >> 7) * BYTE_MASK : chosen) << 8 * byte;
    }
    return result;
}

static uint64_t compute_lop3(const struct sources *in)
{
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (in->d >> row & 1)
            result |= (row & 4 ? in->a : ~in->a) & (row & 2 ? in->b : ~in->b) & (row & 1 ? in->c : ~in->c);
    return result;
}

static double round_as_told(const struct instruction *instruction, double value)
{
    if (HAS(instruction, rni))
        return nearbyint(value);
    if (HAS(instruction, rmi))
        return floor(value);
    if (HAS(instruction, rpi))
        return ceil(value);
    return HAS(instruction, rzi) ? trunc(value) : value;
}

static uint64_t compute_cvt(const struct sources *in)
{
    struct type to = in->instruction->type;
    bool saturates = HAS(in->instruction, sat);
    if (!is_float(in->type) && !is_float(to))
        return extend(saturates ? saturate((long double)integer(in->a, in->type), to) : in->a, to);
    long double value = is_float(in->type) ? round_as_told(in->instruction, float_value(in->a, in->type))
                                           : (long double)integer(in->a, in->type);
    if (!is_float(to))
        return saturate(value, to);
    value = saturates ? fminl(fmaxl(value, 0), 1) : value;
    return float_bits(to.bits == 32 ? (float)value : (double)value, to);
}

static uint64_t source(const struct thread *thread, const struct instruction *instruction, unsigned index)
{
    return extend(read_operand(thread, &instruction->operands[index]), instruction->source_type);
}

/* Adds at the result's width. A borrow is kept as a carry is. */
static void add_with_carry(struct thread *thread, const struct instruction *instruction, uint64_t a, uint64_t b,
                           int sign)
{
    unsigned bits = instruction->type.bits << HAS(instruction, wide);
    bool takes_carry = instruction->opcode->name[3] == 'c';
    __int128 sum = low_bits(a, bits) + sign * ((__int128)low_bits(b, bits) + (takes_carry && thread->carry));
    if (HAS(instruction, cc))
        thread->carry = sum >> bits != 0;
    if (HAS(instruction, sat))
        sum = saturate((long double)(int32_t)a + (long double)sign * (int32_t)b, instruction->type);
    write_operand(thread, &instruction->operands[0], (uint64_t)sum);
}

static void execute_add(struct thread *thread, const struct instruction *instruction)
{
    struct type type = instruction->type;
    int sign = instruction->opcode->name[0] == 's' ? -1 : 1;
    uint64_t a = source(thread, instruction, 1);
    uint64_t b = source(thread, instruction, 2);
    if (is_float(type))
        write_operand(thread, &instruction->operands[0],
                      float_bits(float_value(a, type) + sign * float_value(b, type), type));
    else
        add_with_carry(thread, instruction, a, b, sign);
}

static void execute_mad(struct thread *thread, const struct instruction *instruction)
{
    struct sources in = {instruction,
                         instruction->type,
                         source(thread, instruction, 1),
                         source(thread, instruction, 2),
                         read_operand(thread, &instruction->operands[3]),
                         0};
    if (is_float(in.type))
        write_operand(thread, &instruction->operands[0], compute_fma(&in));
    else
        add_with_carry(thread, instruction, product(&in), in.c, 1);
}

#define ANY_OF(instruction, a, b, c) (HAS(instruction, a) || HAS(instruction, b) || HAS(instruction, c))

static bool compare(const struct instruction *in, uint64_t a, uint64_t b)
{
    struct type type = in->source_type;
    long double left = is_float(type) ? float_value(a, type) : (long double)integer(a, type);
    long double right = is_float(type) ? float_value(b, type) : (long double)integer(b, type);
    if (isunordered(left, right))
        return HAS(in, nan) || ANY_OF(in, equ, neu, ltu) || ANY_OF(in, leu, gtu, geu);
    if (left == right)
        return ANY_OF(in, eq, equ, num) || ANY_OF(in, le, ls, leu) || ANY_OF(in, ge, hs, geu);
    if (ANY_OF(in, ne, neu, num))
        return true;
    return left < right ? ANY_OF(in, lt, lo, ltu) || ANY_OF(in, le, ls, leu)
                        : ANY_OF(in, gt, hi, gtu) || ANY_OF(in, ge, hs, geu);
}

static bool join(const struct thread *thread, const struct instruction *instruction, bool outcome)
{
    if (instruction->operand_count < 4)
        return outcome;
    return combine(instruction, outcome, read_operand(thread, &instruction->operands[3]) != 0);
}

static void execute_setp(struct thread *thread, const struct instruction *instruction)
{
    bool outcome = compare(instruction, source(thread, instruction, 1), source(thread, instruction, 2));
    write_pair(thread, &instruction->operands[0], join(thread, instruction, outcome),
               join(thread, instruction, !outcome));
}

static void execute_set(struct thread *thread, const struct instruction *instruction)
{
    bool outcome = compare(instruction, source(thread, instruction, 1), source(thread, instruction, 2));
    uint64_t truth = is_float(instruction->type) ? float_bits(1, instruction->type) : UINT64_MAX;
    write_operand(thread, &instruction->operands[0], join(thread, instruction, outcome) ? truth : 0);
}

uint64_t combine(const struct instruction *instruction, uint64_t old, uint64_t operand)
{
    struct type type = instruction->type;
    if (HAS(instruction, add))
        return is_float(type) ? float_bits(float_value(old, type) + float_value(operand, type), type) : old + operand;
    if (HAS(instruction, min) || HAS(instruction, max))
        return (HAS(instruction, min) ? smaller : larger)(extend(old, type), extend(operand, type), type);
    if (HAS(instruction, inc))
        return old >= operand ? 0 : old + 1;
    if (HAS(instruction, dec))
        return old == 0 || old > operand ? operand : old - 1;
    if (HAS(instruction, and))
        return old & operand;
    if (HAS(instruction, or))
        return old | operand;
    return HAS(instruction, xor) ? old ^ operand : operand;
}

// clang-format off
#define COMPUTED(name) {#name, NULL, compute_##name}

const struct opcode arithmetic_opcodes[] = {
    {"add", execute_add, NULL}, {"addc", execute_add, NULL}, {"sub", execute_add, NULL}, {"subc", execute_add, NULL},
    {"mad", execute_mad, NULL}, {"madc", execute_mad, NULL}, {"setp", execute_setp, NULL}, {"set", execute_set, NULL},
    COMPUTED(mul), COMPUTED(div), COMPUTED(rem), COMPUTED(min), COMPUTED(max), COMPUTED(neg), COMPUTED(abs),
    COMPUTED(fma), COMPUTED(copysign), COMPUTED(sqrt), COMPUTED(rsqrt), COMPUTED(rcp), COMPUTED(ex2), COMPUTED(lg2),
    COMPUTED(sin), COMPUTED(cos), COMPUTED(and), COMPUTED(or), COMPUTED(xor), COMPUTED(not), COMPUTED(cnot),
    COMPUTED(selp), COMPUTED(shl), COMPUTED(shr), COMPUTED(shf), COMPUTED(popc), COMPUTED(clz), COMPUTED(brev),
    COMPUTED(bfind), COMPUTED(bfe), COMPUTED(bfi), COMPUTED(prmt), COMPUTED(lop3), COMPUTED(cvt), {0},
};
// clang-format on
