/* Integer arithmetic, logic, moves and predicates. */
#include "tests/standin/sass/warp.h"

#define EXTENDED FLAG(74) /* .X: adds carries, and its minus sign only inverts */

enum { JOIN_AND, JOIN_OR, JOIN_XOR };

/* The negative of 0 carries. */
static uint128 addend(const struct lane *lane, enum slot slot, uint64_t value, unsigned bits)
{
    return lane->operation->arguments[slot].negated ? (~value & BITS(0, bits)) + !EXTENDED : value;
}

static int64_t widen(uint64_t value, bool is_signed)
{
    return is_signed ? (int32_t)value : (int64_t)(uint32_t)value;
}

static void move(struct lane *lane)
{
    lane->d = lane->b;
    if (lane->operation->unit == ALU && FIELD(72, 4) != 0xf)
        unknown(lane);
}

static void choose(struct lane *lane)
{
    lane->d = lane->p ? lane->a : lane->b;
}

static void add(struct lane *lane)
{
    lane->d = addend(lane, A, lane->a, 32) + addend(lane, B, lane->b, 32) + addend(lane, C, lane->c, 32);
    lane->d += EXTENDED ? lane->p + lane->q : 0;
    lane->x = lane->d >> 32 >= 1;
    lane->y = lane->d >> 32 >= 2;
}

static void multiply_add(struct lane *lane)
{
    unsigned bits = lane->operation->arguments[C].words * 32;
    uint64_t product = (uint64_t)widen(lane->a, FLAG(73)) * (uint64_t)widen(lane->b, FLAG(73));
    lane->d = (product & BITS(0, bits)) + addend(lane, C, lane->c, bits) + (EXTENDED && lane->p);
    lane->x = lane->d >> bits;
    lane->d >>= bits - lane->operation->arguments[D].words * 32;
}

static void shift_add(struct lane *lane)
{
    uint64_t pair = FLAG(73) ? (uint64_t)widen(lane->a, true) : lane->c << 32 | lane->a;
    uint32_t shifted = pair << FIELD(75, 5) >> (FLAG(80) ? 32 : 0);
    lane->d = addend(lane, A, shifted, 32) + addend(lane, B, lane->b, 32) + (EXTENDED && lane->p);
    lane->x = lane->d >> 32;
}

static void funnel_shift(struct lane *lane)
{
    unsigned bits = FLAG(74) ? 32 : 64, count = FLAG(75) ? lane->b % bits : cg_min(lane->b, bits);
    uint64_t pair = lane->c << 32 | lane->a;
    uint128 value = FLAG(73) ? pair : (uint128)(int64_t)pair;
    lane->d = (FLAG(76) ? value >> count : value << count) >> (FLAG(80) ? 32 : 0);
}

static uint32_t look_up(unsigned table, uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t result = 0;
    for (unsigned i = 0; i < 8; i++)
        if (table >> i & 1)
            result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
    return result;
}

static void logic(struct lane *lane)
{
    lane->d = look_up(FIELD(72, 8), lane->a, lane->b, lane->c);
    lane->x = FLAG(80) ? lane->d && lane->p : lane->d || lane->p;
}

static void decode_predicate_logic(struct operation *operation)
{
    if (take(operation, 67, 1))
        take_registers(operation, R, UP0, 68, 1);
}

static void predicate_logic(struct lane *lane)
{
    lane->x = look_up(FIELD(64, 3) | FIELD(72, 5) << 3, lane->p, lane->q, lane->r) & 1;
    lane->y = look_up(FIELD(16, 8), lane->p, lane->q, lane->r) & 1;
}

void set_predicates(struct lane *lane, bool result)
{
    unsigned join = FIELD(74, 2);
    if (join > JOIN_XOR)
        unknown(lane);
    lane->x = join == JOIN_AND ? result && lane->p : join == JOIN_OR ? result || lane->p : result != lane->p;
    lane->y = join == JOIN_AND ? !result && lane->p : join == JOIN_OR ? !result || lane->p : result == lane->p;
}

/* The condition has a bit each for less, equal and greater. With .EX, the low halves decide a tie. */
static void compare(struct lane *lane)
{
    int64_t a = widen(lane->a, FLAG(73)), b = widen(lane->b, FLAG(73));
    set_predicates(lane, FLAG(72) && a == b ? lane->r : FLAG(a < b ? 76 : a == b ? 77 : 78));
}

static uint32_t extreme(const struct lane *lane, uint32_t a, uint32_t b)
{
    return (widen(a, FLAG(72)) < widen(b, FLAG(72))) == lane->p ? a : b;
}

static void extreme_of_two(struct lane *lane)
{
    lane->d = extreme(lane, lane->a, lane->b);
}

static void extreme_of_three(struct lane *lane)
{
    lane->d = extreme(lane, extreme(lane, lane->a, lane->b), lane->c);
}

static void extreme_of_sum(struct lane *lane)
{
    lane->d = extreme(lane, lane->a + addend(lane, B, lane->b, 32), lane->c);
}

static void absolute(struct lane *lane)
{
    lane->d = llabs(widen(lane->b, true));
}

static void absolute_difference(struct lane *lane)
{
    lane->d = llabs(widen(lane->a, FLAG(73)) - widen(lane->b, FLAG(73))) + lane->c;
}

static void dot_product(struct lane *lane)
{
    lane->d = lane->c;
    for (unsigned at = 0; at < 32; at += 8) {
        uint8_t a = lane->a >> at, b = lane->b >> at;
        lane->d += (FLAG(73) ? sign_extend(a, 8) : a) * (FLAG(74) ? sign_extend(b, 8) : b);
    }
}

static void permute(struct lane *lane)
{
    for (unsigned i = 0; i < 4; i++) {
        unsigned selector = lane->b >> 4 * i;
        uint8_t byte = (lane->c << 32 | lane->a) >> 8 * (selector % 8);
        lane->d |= (uint32_t)(selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
}

static unsigned bit_count(const struct lane *lane, uint32_t count)
{
    return FLAG(75) ? count % 32 : cg_min(count, 32);
}

static void make_mask(struct lane *lane)
{
    lane->d = BITS(bit_count(lane, lane->a), bit_count(lane, lane->b));
}

static void extend_field(struct lane *lane)
{
    unsigned bits = bit_count(lane, lane->b);
    lane->d = FLAG(73) && bits ? (uint128)sign_extend(lane->a, bits) : lane->a & BITS(0, bits);
}

static uint32_t inverted_b(const struct lane *lane)
{
    return lane->operation->arguments[B].negated ? ~lane->b : lane->b;
}

static void count_ones(struct lane *lane)
{
    lane->d = __builtin_popcount(inverted_b(lane));
}

static void find_leading_one(struct lane *lane)
{
    uint32_t value = FLAG(73) && inverted_b(lane) >> 31 ? ~inverted_b(lane) : inverted_b(lane);
    lane->x = value != 0;
    lane->d = !value ? -1 : FLAG(74) ? __builtin_clz(value) : 31 - __builtin_clz(value);
}

static void reverse(struct lane *lane)
{
    for (unsigned i = 0; i < 32; i++)
        lane->d |= (lane->b >> i & 1) << (31 - i);
}

static struct argument masked_predicates(const struct operation *operation)
{
    return (struct argument){operation->unit == UNIFORM ? UNIFORM_PREDICATE_SET : PREDICATE_SET,
                             .value = operation->arguments[B].value};
}

static void decode_to_register(struct operation *operation)
{
    operation->arguments[C] = masked_predicates(operation);
}

static void predicates_to_register(struct lane *lane)
{
    unsigned at = 8 * FIELD(76, 2);
    lane->d = (lane->a & ~(lane->b % 256 << at)) | lane->c << at;
}

static void decode_to_predicates(struct operation *operation)
{
    operation->arguments[D] = masked_predicates(operation);
}

static void register_to_predicates(struct lane *lane)
{
    lane->d = lane->a >> 8 * FIELD(76, 2);
}

const struct opcode_row integer_rows[] = {
    {0x002, "MOV", "dbu 1456", ALU, BITS(72, 4), move, NULL},
    {0x003, "P2R", "dabu 4", ALU, BITS(76, 2), predicates_to_register, decode_to_register},
    {0x004, "R2P", "abu 4", ALU, BITS(76, 2), register_to_predicates, decode_to_predicates},
    {0x007, "SEL", "dabpu 1456", ALU, 0, choose, NULL},
    {0x00c, "ISETP", "xyabpru 1456", ALU, BITS(72, 7), compare, NULL},
    {0x00f, "VIMNMX3", "dabcp 1456", ALU, BIT(72), extreme_of_three, NULL},
    {0x010, "IADD3", "dxyabcpqnu 1456", ALU, BIT(74), add, NULL},
    {0x011, "LEA", "dxabcpnu 12456", ALU, BITS(73, 8), shift_add, NULL},
    {OPCODE_LOP3, "LOP3", "dxabcpu 1456", ALU, BITS(72, 9), logic, NULL},
    {0x013, "IABS", "db 1456", ALU, 0, absolute, NULL},
    {0x014, "VABSDIFF", "dxabc 1234567", ALU, BIT(73), absolute_difference, NULL},
    {0x016, "PRMT", "dabcu 1234567", ALU, 0, permute, NULL},
    {0x019, "SHF", "dabcu 1234567", ALU, BITS(73, 4) | BIT(80), funnel_shift, NULL},
    {0x01a, "SGXT", "dabu 1456", ALU, BIT(73) | BIT(75), extend_field, NULL},
    {0x01b, "BMSK", "dabu 1456", ALU, BIT(75), make_mask, NULL},
    {0x01c, "PLOP3", "xypqru 4", ALU, BITS(16, 8) | BITS(64, 3) | BITS(72, 5), predicate_logic, decode_predicate_logic},
    {0x024, "IMAD", "dxabcpnu 1234567", FMA, BITS(73, 2), multiply_add, NULL},
    {0x025, "IMAD.WIDE", "DxabCpnu 134567", WIDE, BITS(73, 2), multiply_add, NULL},
    {0x026, "IDP.4A", "dabc 156", FMA, BITS(73, 2), dot_product, NULL},
    {0x027, "IMAD.HI", "dxabCpn 134567", WIDE, BITS(73, 2), multiply_add, NULL},
    {0x036, "VIADD", "dabn 1456", FMA, 0, add, NULL},
    {0x046, "VIADDMNMX", "dabcpn 1234567", ALU, BIT(72), extreme_of_sum, NULL},
    {0x048, "VIMNMX", "dxyabp 1456", ALU, BIT(72), extreme_of_two, NULL},
    {0x0bd, "UFLO", "dxbn 14", UNIFORM, BITS(73, 2), find_leading_one, NULL},
    {0x0be, "UBREV", "db 14", UNIFORM, 0, reverse, NULL},
    {0x0bf, "UPOPC", "dbn 14", UNIFORM, 0, count_ones, NULL},
    {0x100, "FLO", "dxbn 1456", SCALAR, BITS(73, 2), find_leading_one, NULL},
    {0x101, "BREV", "db 1456", SCALAR, 0, reverse, NULL},
    {0x109, "POPC", "dbn 1456", SCALAR, 0, count_ones, NULL},
    {0},
};
