#include "libguard/sass/assembler.h"

/* Each is an instruction with no operands yet, and PT or !PT in the predicate fields that it doesn't need. */
#define WORD(opcode, high) ((sass_word)(high) << 64 | (opcode))
#define MOV WORD(0x002, 0x00000f00)
#define P2R WORD(0x003, 0)
#define R2P WORD(0x004, 0)
#define VOTE_ANY WORD(0x806, 0x00000100)
#define ISETP WORD(0x00c, 0x00700000)
#define IADD3 WORD(0x010, 0x07ffe000)
#define LEA WORD(0x011, 0x078e0000)
#define LOP3_AND WORD(0x012, 0x078ec000)
#define SHF_R_U64 WORD(0x019, 0x00001200)
#define SHF_R_S32_HI WORD(0x019, 0x00011400)
#define IMAD WORD(0x024, 0x078e0200)
#define IMAD_WIDE_U32 WORD(0x025, 0x078e0000)
#define ULDC WORD(0xab9, 0)
#define S2R WORD(0x919, 0)
#define LDG WORD(0x381, 0x001e0100)
#define LDC WORD(0xb82, 0)
#define LDL WORD(0x983, 0x00100000)
#define STG WORD(0x386, 0x00100100)
#define STL WORD(0x387, 0x00100000)
#define MEMBAR_SC_SYS WORD(0x992, 0x00003000)
#define ATOMG WORD(0x3a8, 0x001e0100)
#define QSPC WORD(0x3aa, 0x00000100)
#define ERRBAR WORD(0x9ab, 0)

#define NEGATES_B SASS_BIT(63)
#define COMPARES_HIGH_WORDS SASS_BIT(72)
#define COMBINES_BY_OR SASS_BIT(74)
#define COMPARISON SASS_FIELD(76, 3)
#define QUERIED_SPACE SASS_FIELD(73, 2)
#define SPECIAL_REGISTER SASS_FIELD(72, 8)
#define MEMORY_ORDER SASS_FIELD(77, 4)
#define ATOMIC_OPERATION SASS_FIELD(87, 4)
#define ALL_PREDICATES 0x7f
#define FENCE_STALL 6

struct sass_code *sass_when(struct sass_code *code, unsigned predicate)
{
    code->guard = predicate;
    return code;
}

static sass_word arithmetic(sass_word word, unsigned d, unsigned a, struct sass_operand b, unsigned c)
{
    word = sass_put(sass_put(sass_put(word, SASS_D, d), SASS_A, a), SASS_C, c);
    if (b.kind == OPERAND_IMMEDIATE)
        return sass_put(sass_put(word, SASS_FORM, FORM_IMMEDIATE_B), SASS_IMMEDIATE, b.value);
    bool is_uniform = b.value >= SASS_UR0;
    word =
        sass_put(sass_put(word, SASS_FORM, is_uniform ? FORM_UNIFORM_B : FORM_REGISTERS), SASS_HAS_UNIFORM, is_uniform);
    return sass_put(sass_put(word, SASS_B, b.value), NEGATES_B, b.is_negated);
}

static unsigned high_register(unsigned reg)
{
    return reg == SASS_RZ || reg == SASS_URZ ? reg : reg + 1;
}

static struct sass_operand high_word(struct sass_operand operand)
{
    operand.value = operand.kind == OPERAND_IMMEDIATE ? -(operand.value >> 31) : high_register(operand.value);
    return operand;
}

void sass_move(struct sass_code *code, unsigned d, struct sass_operand b)
{
    sass_emit(code, arithmetic(MOV, d, 0, b, 0));
}

void sass_move_wide(struct sass_code *code, unsigned d, struct sass_operand b)
{
    sass_move(code, d, b);
    sass_move(code, d + 1, high_word(b));
}

void sass_add3(struct sass_code *code, unsigned d, unsigned a, struct sass_operand b, unsigned c)
{
    sass_emit(code, arithmetic(IADD3, d, a, b, c));
}

void sass_add_wide(struct sass_code *code, unsigned d, unsigned a, struct sass_operand b, unsigned carry)
{
    sass_emit(code, sass_put(arithmetic(IADD3, d, a, b, SASS_RZ), SASS_PREDICATE_OUT, carry));
    sass_word high = arithmetic(IADD3, d + 1, high_register(a), high_word(b), SASS_RZ);
    sass_emit(code, sass_put(sass_put(high, SASS_ADDS_CARRY, 1), SASS_PREDICATE_IN, carry));
}

void sass_multiply_add(struct sass_code *code, unsigned d, unsigned a, uint32_t scale, unsigned c)
{
    sass_emit(code, arithmetic(IMAD_WIDE_U32, d, a, sass_number(scale), c));
}

void sass_multiply_add_signed(struct sass_code *code, unsigned d, unsigned a, uint32_t scale, unsigned c)
{
    sass_emit(code, sass_put(arithmetic(IMAD_WIDE_U32, d, a, sass_number(scale), c), SASS_IS_SIGNED, 1));
}

void sass_multiply_add_word(struct sass_code *code, unsigned d, unsigned a, uint32_t scale, unsigned c)
{
    sass_emit(code, arithmetic(IMAD, d, a, sass_number(scale), c));
}

void sass_shift_add(struct sass_code *code, unsigned d, unsigned a, unsigned count, struct sass_operand b)
{
    sass_emit(code, sass_put(arithmetic(LEA, d, a, b, SASS_RZ), SASS_SHIFT_COUNT, count));
}

void sass_and(struct sass_code *code, unsigned d, unsigned a, struct sass_operand b)
{
    sass_emit(code, arithmetic(LOP3_AND, d, a, b, SASS_RZ));
}

void sass_shift_right(struct sass_code *code, unsigned d, unsigned low, unsigned high, struct sass_operand count)
{
    sass_emit(code, arithmetic(SHF_R_U64, d, low, count, high));
}

void sass_shift_right_signed(struct sass_code *code, unsigned d, unsigned a, unsigned count)
{
    sass_emit(code, arithmetic(SHF_R_S32_HI, d, SASS_RZ, sass_number(count), a));
}

static sass_word comparison_of(unsigned p, unsigned a, unsigned comparison, struct sass_operand b,
                               struct sass_combination with)
{
    sass_word word = sass_put(arithmetic(ISETP, 0, a, b, 0), SASS_THIRD_IN, SASS_TRUE);
    word = sass_put(sass_put(word, COMPARISON, comparison), SASS_IS_SIGNED, !(comparison & SASS_UNSIGNED));
    word = sass_put(sass_put(word, COMBINES_BY_OR, with.is_or), SASS_PREDICATE_IN, with.predicate);
    return sass_put(word, SASS_PREDICATE_OUT, p);
}

void sass_compare(struct sass_code *code, unsigned p, unsigned a, unsigned comparison, struct sass_operand b,
                  struct sass_combination with)
{
    sass_emit(code, comparison_of(p, a, comparison, b, with));
}

void sass_compare_words(struct sass_code *code, unsigned p, const unsigned a[2], unsigned comparison,
                        struct sass_operand b, struct sass_combination with, unsigned carry)
{
    sass_compare(code, carry, a[0], comparison | SASS_UNSIGNED, b, SASS_ALONE);
    sass_word high = comparison_of(p, a[1], comparison, high_word(b), with);
    sass_emit(code, sass_put(sass_put(high, COMPARES_HIGH_WORDS, 1), SASS_THIRD_IN, carry));
}

void sass_compare_wide(struct sass_code *code, unsigned p, unsigned a, unsigned comparison, struct sass_operand b,
                       struct sass_combination with, unsigned carry)
{
    sass_compare_words(code, p, (unsigned[]){a, high_register(a)}, comparison, b, with, carry);
}

void sass_test_bits(struct sass_code *code, unsigned p, unsigned a, struct sass_operand b, unsigned otherwise)
{
    sass_word word = sass_put(arithmetic(LOP3_AND, SASS_RZ, a, b, SASS_RZ), SASS_PREDICATE_OUT, p);
    sass_emit(code, sass_put(word, SASS_PREDICATE_IN, otherwise));
}

void sass_copy_predicate(struct sass_code *code, unsigned p, unsigned from)
{
    sass_compare(code, p, SASS_RZ, SASS_EQUAL, sass_register(SASS_RZ), SASS_AND(from));
}

void sass_any(struct sass_code *code, unsigned p, unsigned from)
{
    sass_emit(code,
              sass_put(sass_put(sass_put(VOTE_ANY, SASS_D, SASS_RZ), SASS_PREDICATE_OUT, p), SASS_PREDICATE_IN, from));
}

void sass_is_in(struct sass_code *code, unsigned p, unsigned address, unsigned space)
{
    sass_word word = sass_put(QSPC, QUERIED_SPACE, space == CG_SPACE_SHARED ? 2 : space == CG_SPACE_LOCAL);
    sass_emit(code, sass_put(sass_put(sass_put(word, SASS_D, SASS_RZ), SASS_A, address), SASS_PREDICATE_OUT, p));
}

void sass_save_predicates(struct sass_code *code, unsigned d)
{
    sass_emit(code, arithmetic(P2R, d, SASS_RZ, sass_number(ALL_PREDICATES), 0));
}

void sass_restore_predicates(struct sass_code *code, unsigned a)
{
    sass_emit(code, arithmetic(R2P, 0, a, sass_number(ALL_PREDICATES), 0));
}

void sass_read_special(struct sass_code *code, unsigned d, unsigned special)
{
    sass_emit(code, sass_put(sass_put(S2R, SASS_D, d), SPECIAL_REGISTER, special));
}

static sass_word sized(sass_word word, unsigned bytes)
{
    return sass_put(word, SASS_ACCESS_TYPE, 2U + (unsigned)__builtin_ctz(bytes) - (bytes == 2));
}

static sass_word access(sass_word word, unsigned address, uint64_t offset)
{
    return sass_put(sass_put(word, SASS_A, address), SASS_ADDRESS_OFFSET, offset);
}

void sass_load_constant(struct sass_code *code, unsigned d, unsigned bytes, unsigned bank, unsigned index,
                        size_t offset)
{
    sass_word word = sass_put(sized(d >= SASS_UR0 ? ULDC : sass_put(LDC, SASS_A, index), bytes), SASS_D, d);
    /* A uniform instruction's guard would name a uniform predicate. */
    unsigned guard = code->guard;
    sass_emit(sass_when(code, d >= SASS_UR0 ? SASS_TRUE : guard),
              sass_put(sass_put(word, SASS_CONSTANT_BANK, bank), SASS_CONSTANT_OFFSET, offset));
    code->guard = guard;
}

void sass_load_stack(struct sass_code *code, unsigned d, unsigned bytes, int32_t offset)
{
    sass_emit(code, sass_put(access(sized(LDL, bytes), SASS_STACK_POINTER, (uint64_t)offset), SASS_D, d));
}

void sass_store_stack(struct sass_code *code, int32_t offset, unsigned bytes, unsigned data)
{
    sass_emit(code, sass_put(access(sized(STL, bytes), SASS_STACK_POINTER, (uint64_t)offset), SASS_B, data));
}

void sass_load(struct sass_code *code, unsigned d, unsigned bytes, unsigned address, size_t offset, bool is_strong)
{
    sass_word word = sass_put(LDG, MEMORY_ORDER, is_strong ? code->family->strong : code->family->weak);
    sass_emit(code, sass_put(access(sized(word, bytes), address, offset), SASS_D, d));
}

void sass_store(struct sass_code *code, unsigned address, size_t offset, unsigned bytes, unsigned data)
{
    sass_word word = sass_put(STG, MEMORY_ORDER, code->family->weak);
    sass_emit(code, sass_put(access(sized(word, bytes), address, offset), SASS_B, data));
}

void sass_atomic(struct sass_code *code, unsigned d, enum sass_atomic operation, unsigned address, size_t offset,
                 unsigned data)
{
    sass_word word = sass_put(sass_put(ATOMG, MEMORY_ORDER, code->family->strong), ATOMIC_OPERATION, operation);
    sass_emit(code, sass_put(sass_put(access(word, address, offset), SASS_D, d), SASS_B, data));
}

void sass_fence(struct sass_code *code)
{
    unsigned guard = code->guard;
    sass_settle(sass_when(code, SASS_TRUE), 0);
    sass_emit(code, MEMBAR_SC_SYS);
    sass_delay(code, FENCE_STALL);
    sass_emit(code, ERRBAR);
    sass_delay(code, FENCE_STALL);
    code->guard = guard;
}
