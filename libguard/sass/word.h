/* The 128 bits of an instruction, and the fields that all instructions share. */
#pragma once

#include "libguard/support/basics.h"

typedef unsigned __int128 sass_word;

#define SASS_WORD_BYTES 16U

struct sass_field {
    uint8_t at, bits;
};

#define SASS_FIELD(at, bits) ((struct sass_field){at, bits})
#define SASS_BIT(at) SASS_FIELD(at, 1)

#define SASS_OPCODE SASS_FIELD(0, 12)
#define SASS_OPERATION SASS_FIELD(0, 9) /* the opcode without its form */
#define SASS_FORM SASS_FIELD(9, 3)
#define SASS_GUARD SASS_FIELD(12, 4)
#define SASS_D SASS_FIELD(16, 8)
#define SASS_A SASS_FIELD(24, 8)
#define SASS_B SASS_FIELD(32, 8)
#define SASS_C SASS_FIELD(64, 8)
#define SASS_IMMEDIATE SASS_FIELD(32, 32)
#define SASS_CONSTANT_OFFSET SASS_FIELD(38, 16)
#define SASS_CONSTANT_BANK SASS_FIELD(54, 5)
#define SASS_ADDRESS_OFFSET SASS_FIELD(40, 24)
#define SASS_ACCESS_TYPE SASS_FIELD(73, 3)
#define SASS_PREDICATE_OUT SASS_FIELD(81, 3)
#define SASS_SECOND_OUT SASS_FIELD(84, 3)
#define SASS_PREDICATE_IN SASS_FIELD(87, 4)
#define SASS_SECOND_IN SASS_FIELD(77, 4)
#define SASS_THIRD_IN SASS_FIELD(68, 4)
#define SASS_IS_SIGNED SASS_BIT(73)
#define SASS_ADDS_CARRY SASS_BIT(74)
#define SASS_SHIFT_COUNT SASS_FIELD(75, 5)
#define SASS_SHIFTS_RIGHT SASS_BIT(76)
#define SASS_TAKES_HIGH_WORD SASS_BIT(80)
#define SASS_HAS_UNIFORM SASS_BIT(91)

/*
 * The hardware checks no dependencies. After an instruction it stalls for as many cycles as the instruction says. One
 * that takes an unknown time raises a "scoreboard" until it has written its result, and another until it has read its
 * operands. A later instruction names the scoreboards that it must wait for.
 */
#define SASS_STALL SASS_FIELD(105, 4)
#define SASS_KEEPS_TURN SASS_BIT(109)
#define SASS_WRITE_BOARD SASS_FIELD(110, 3)
#define SASS_READ_BOARD SASS_FIELD(113, 3)
#define SASS_WAITS SASS_FIELD(116, 6)
#define SASS_REUSE SASS_FIELD(122, 4) /* operands that the next instruction takes from a cache */

#define SASS_BOARDS 6U
#define SASS_NO_BOARD 7U
#define SASS_BOARD_LATENCY 2 /* the cycles until a raised scoreboard shows */
#define SASS_ALL_BOARDS 0x3fU

/* An arithmetic instruction has the operands a, b and c. The form says which of b and c is no plain register. That one
 * is at bit 32, and the other is then at bit 64. */
enum sass_form {
    FORM_REGISTERS = 1,
    FORM_IMMEDIATE_C,
    FORM_CONSTANT_C,
    FORM_IMMEDIATE_B,
    FORM_CONSTANT_B,
    FORM_UNIFORM_B,
    FORM_UNIFORM_C,
};

static inline uint64_t sass_get(sass_word word, struct sass_field field)
{
    return (uint64_t)(word >> field.at) & (UINT64_MAX >> (64 - field.bits));
}

static inline int64_t sass_get_signed(sass_word word, struct sass_field field)
{
    return (int64_t)(sass_get(word, field) << (64 - field.bits)) >> (64 - field.bits);
}

static inline sass_word sass_put(sass_word word, struct sass_field field, uint64_t value)
{
    sass_word mask = (sass_word)(UINT64_MAX >> (64 - field.bits)) << field.at;
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it overlooks the cast to 128 bits
    return (word & ~mask) | ((sass_word)value << field.at & mask);
}
