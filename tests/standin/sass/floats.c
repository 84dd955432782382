/* Arithmetic on floats and doubles, and conversions. */
#include "tests/standin/sass/warp.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#define ROUNDING BITS(78, 2)
#define FLUSH BIT(80)
#define SATURATE BIT(77)
#define FLOAT_NAN 0x7fffffffU

/* Conversions give a size as its logarithm. */
enum format { HALF_FLOAT = 1, SINGLE, DOUBLE_FLOAT, BRAIN_FLOAT };
enum { COMPARE_MIN, COMPARE_MAX = 15 };

#define CAST(to, from, value) \
    (((union {                \
         from before;         \
         to after;            \
     }){value})               \
         .after)

static double flush(double value)
{
    return fabs(value) < FLT_MIN ? copysign(0, value) : value;
}

static double from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                 : ldexp(fraction + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25);
    return bits >> 15 ? -size : size;
}

/* To the nearest, for the two formats of 16 bits. */
static uint16_t to_short_float(double value, int fraction_bits)
{
    int infinity = 0x7fff >> fraction_bits << fraction_bits, least = 1 - (infinity >> fraction_bits) / 2;
    if (!isfinite(value))
        return isnan(value) ? 0x7fff : infinity | (value < 0) << 15;
    int exponent = ilogb(value) > least ? ilogb(value) : least;
    double bits = ldexp(exponent - least, fraction_bits) + nearbyint(ldexp(fabs(value), fraction_bits - exponent));
    return (int)fmin(bits, infinity) | !!signbit(value) << 15;
}

static double with_signs(const struct lane *lane, enum slot slot, double value)
{
    value = lane->operation->arguments[slot].absolute ? fabs(value) : value;
    return lane->operation->arguments[slot].negated ? -value : value;
}

/* An immediate is the high half of a double. */
static double source(const struct lane *lane, enum slot slot)
{
    const struct argument *argument = &lane->operation->arguments[slot];
    uint64_t bits = slot == A ? lane->a : slot == B ? (uint64_t)lane->b : lane->c;
    if (argument->words == 2)
        return with_signs(lane, slot, CAST(double, uint64_t, argument->kind == IMMEDIATE ? bits << 32 : bits));
    double value = CAST(float, uint32_t, bits);
    return with_signs(lane, slot, FLAG(80) ? flush(value) : value);
}

/* Rounds only here, so the value must be exact or already rounded. */
static void give(struct lane *lane, long double value)
{
    volatile float single = (float)value;
    if (lane->operation->arguments[D].words == 2)
        lane->d = CAST(uint64_t, double, (double)value);
    else
        lane->d = isnan(single) ? FLOAT_NAN : CAST(uint32_t, float, FLAG(80) ? flush(single) : single);
}

static void round_as_told(struct lane *lane, void (*compute)(struct lane *lane))
{
    static const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
    if (FIELD(78, 2))
        fesetround(modes[FIELD(78, 2)]);
    compute(lane);
    if (FIELD(78, 2))
        fesetround(FE_TONEAREST);
}

uint64_t add_floats(uint64_t a, uint64_t b, unsigned size)
{
    if (size == sizeof(double))
        return CAST(uint64_t, double, CAST(double, uint64_t, a) + CAST(double, uint64_t, b));
    float sum = (float)flush(CAST(float, uint32_t, a)) + (float)flush(CAST(float, uint32_t, b));
    return CAST(uint32_t, float, flush(sum));
}

/* The low bits of the opcode tell products, sums and fused ones apart. FMUL can scale by a power of two. */
static void compute_arithmetic(struct lane *lane)
{
    enum { PRODUCT, SUM } kind = FIELD(0, 2);
    bool is_double = lane->operation->unit == DOUBLE;
    double a = source(lane, A), b = source(lane, B), c = source(lane, C), result = 0;
    if (is_double)
        result = kind == PRODUCT ? a * b : kind == SUM ? a + c : fma(a, b, c);
    else if (kind == PRODUCT)
        result = ldexp(a * b, (int)FIELD(84, 3) - 4);
    else
        result = kind == SUM ? (float)a + (float)b : fmaf(a, b, c);
    give(lane, !FLAG(77) ? result : result > 0 ? fmin(result, 1) : 0);
}

static void arithmetic(struct lane *lane)
{
    round_as_told(lane, compute_arithmetic);
}

/* The condition has a bit each for less, equal, greater and unordered. */
static void compare(struct lane *lane)
{
    double a = source(lane, A), b = source(lane, B);
    unsigned condition = FIELD(76, 4);
    if (lane->operation->unit == DOUBLE && (condition == COMPARE_MIN || condition == COMPARE_MAX)) {
        lane->x = isnan(b) || (condition == COMPARE_MIN ? a < b : a > b);
        lane->y = isnan(a) && isnan(b);
        return;
    }
    set_predicates(lane, condition >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1);
    lane->d = CAST(uint32_t, float, lane->x);
}

/* Also moves the halves of doubles, so it leaves the bits alone. */
static void choose(struct lane *lane)
{
    const struct argument *argument = &lane->operation->arguments[lane->p ? A : B];
    lane->d = ((lane->p ? lane->a : lane->b) & ~((uint32_t)argument->absolute << 31)) ^ (uint32_t)argument->negated
                                                                                            << 31;
}

static void extreme(struct lane *lane)
{
    give(lane, (lane->p ? fmin : fmax)(source(lane, A), source(lane, B)));
}

/* Whether a division needs the slow path, which is right for all numbers. */
static void check_division(struct lane *lane)
{
    double a = fabs(source(lane, A)), b = fabs(source(lane, B));
    lane->x = !(a > 0x1p-50 && a < 0x1p50 && b > 0x1p-50 && b < 0x1p50);
}

/* More exact than a device. */
static void function(struct lane *lane)
{
    enum { RECIPROCAL_OF_HIGH_HALF = 6, ROOT_OF_HIGH_HALF, FUNCTIONS = 10 } which = FIELD(74, 4);
    bool high_half = which == RECIPROCAL_OF_HIGH_HALF || which == ROOT_OF_HIGH_HALF;
    double x = high_half ? with_signs(lane, B, CAST(double, uint64_t, lane->b << 32)) : flush(source(lane, B));
    double results[FUNCTIONS] = {cos(2 * M_PI * x), sin(2 * M_PI * x), exp2(x), log2(x), 1 / x, 1 / sqrt(x), 1 / x,
                                 1 / sqrt(x),       sqrt(x),           tanh(x)};
    if (which >= FUNCTIONS)
        unknown(lane);
    else if (high_half)
        lane->d = CAST(uint64_t, double, results[which]) >> 32;
    else
        give(lane, flush(results[which]));
}

static void decode_conversion(struct operation *operation)
{
    operation->arguments[D].words = field(operation, 75, 2) == DOUBLE_FLOAT ? 2 : 1;
    operation->arguments[B].words = field(operation, 84, 2) == DOUBLE_FLOAT ? 2 : 1;
}

static void decode_from_integer(struct operation *operation)
{
    decode_conversion(operation);
    if (operation->arguments[B].kind != IMMEDIATE)
        operation->offset = take(operation, 60, 2);
}

static void compute_from_integer(struct lane *lane)
{
    unsigned bits = 8 << FIELD(84, 2);
    uint64_t value = lane->b >> 8 * lane->operation->offset & BITS(0, bits);
    if (FIELD(75, 2) < SINGLE)
        unknown(lane);
    give(lane, FLAG(74) ? (long double)sign_extend(value, bits) : (long double)value);
}

static void from_integer(struct lane *lane)
{
    round_as_told(lane, compute_from_integer);
}

static double whole_source(struct lane *lane)
{
    static double (*const roundings[])(double) = {nearbyint, floor, ceil, trunc};
    if (FIELD(84, 2) < SINGLE)
        unknown(lane);
    return roundings[FIELD(78, 2)](source(lane, B));
}

static void to_whole(struct lane *lane)
{
    give(lane, whole_source(lane));
}

static void to_integer(struct lane *lane)
{
    int bits = 8 << FIELD(75, 2);
    long double value = whole_source(lane), end = ldexpl(1, bits - FLAG(72));
    if (isnan(value))
        lane->d = bits == 64 || FIELD(84, 2) == DOUBLE_FLOAT ? BIT(bits - 1) : 0;
    else
        lane->d = (__int128)fminl(fmaxl(value, FLAG(72) ? -end : 0), end - 1);
}

static void compute_conversion(struct lane *lane)
{
    enum format to = FIELD(75, 3);
    if (FIELD(84, 2) < SINGLE)
        unknown(lane);
    if (to == HALF_FLOAT || to == BRAIN_FLOAT)
        lane->d = to_short_float(source(lane, B), to == HALF_FLOAT ? 10 : 7);
    else
        give(lane, source(lane, B));
}

static void convert(struct lane *lane)
{
    round_as_told(lane, compute_conversion);
}

static void pack_halves(struct lane *lane)
{
    int fraction_bits = FLAG(76) ? 7 : 10;
    lane->d =
        (uint32_t)to_short_float(source(lane, A), fraction_bits) << 16 | to_short_float(source(lane, B), fraction_bits);
}

/* Of arithmetic on halves, only what moves them: -0 + h, as a float. */
static void widen_half(struct lane *lane)
{
    if (lane->a || !FLAG(78) || !FLAG(61))
        unknown(lane);
    give(lane, from_half(lane->b >> (FLAG(60) ? 16 : 0)));
}

/* -0 * 0 + an immediate. */
static void move_halves(struct lane *lane)
{
    if (lane->a || lane->b)
        unknown(lane);
    lane->d = lane->c;
}

#define SIZES (BITS(75, 2) | BITS(84, 2) | ROUNDING)

const struct opcode_row float_rows[] = {
    {0x008, "FSEL", "dabpf 1456", ALU, 0, choose, NULL},
    {0x009, "FMNMX", "dabpf 1456", ALU, FLUSH, extreme, NULL},
    {0x00a, "FSET", "dabpf 1456", ALU, BITS(74, 6) | FLUSH, compare, NULL},
    {0x00b, "FSETP", "xyabpf 1456", ALU, BITS(74, 6) | FLUSH, compare, NULL},
    {0x020, "FMUL", "dabf 1456", FMA, ROUNDING | FLUSH | SATURATE | BITS(84, 3), arithmetic, NULL},
    {0x021, "FADD", "dabf 1237", FMA, ROUNDING | FLUSH | SATURATE, arithmetic, NULL},
    {0x023, "FFMA", "dabcf 1234567", FMA, ROUNDING | FLUSH | SATURATE, arithmetic, NULL},
    {0x028, "DMUL", "DABf 1456", DOUBLE, ROUNDING, arithmetic, NULL},
    {0x029, "DADD", "DACf 1237", DOUBLE, ROUNDING, arithmetic, NULL},
    {0x02a, "DSETP", "xyABpf 1237", DOUBLE, BITS(74, 6), compare, NULL},
    {0x02b, "DFMA", "DABCf 1234567", DOUBLE, ROUNDING, arithmetic, NULL},
    {0x030, "HADD2.F32", "dab 1", FMA, BITS(60, 2) | BIT(72) | BIT(78), widen_half, NULL},
    {0x035, "HFMA2.MMA", "dabc 2", HALF, BIT(72), move_halves, NULL},
    {0x03e, "F2FP", "dabcf 1456", ALU, BIT(76), pack_halves, NULL},
    {0x045, "I2FP", "db 1456", ALU, SIZES | BIT(74), from_integer, NULL},
    {0x102, "FCHK", "xabf 1456", SCALAR, 0, check_division, NULL},
    {0x104, "F2F", "dbf 1456", SCALAR, SIZES | BIT(77) | FLUSH, convert, decode_conversion},
    {0x110, "F2F", "dbf 1456", SCALAR, SIZES | BIT(77) | FLUSH, convert, decode_conversion},
    {0x105, "F2I", "dbf 1456", SCALAR, SIZES | BIT(72) | BIT(77) | FLUSH, to_integer, decode_conversion},
    {0x111, "F2I", "dbf 1456", SCALAR, SIZES | BIT(72) | FLUSH, to_integer, decode_conversion},
    {0x106, "I2F", "db 1456", SCALAR, SIZES | BIT(74), from_integer, decode_from_integer},
    {0x112, "I2F", "db 1456", SCALAR, SIZES | BIT(74), from_integer, decode_from_integer},
    {0x107, "FRND", "dbf 1456", SCALAR, SIZES | FLUSH, to_whole, decode_conversion},
    {0x113, "FRND", "dbf 1456", SCALAR, SIZES, to_whole, decode_conversion},
    {0x108, "MUFU", "dbf 1456", SCALAR, BITS(74, 4), function, NULL},
    {0},
};
