/* A decoded instruction, and the tables that describe each opcode. */
#pragma once

#include "tests/standin/sass/cubin.h"

#include <string.h>

typedef unsigned __int128 uint128;

#define BITS(first, count) ((((uint128)1 << (count)) - 1) << (first))
#define BIT(number) BITS(number, 1)

#define USES_UNIFORM 91 /* a bit */
#define OPCODE_LOP3 0x012
#define OPCODE_CALL 0x944
#define OPCODE_CALL_BY_REGISTER 0x344
#define OPCODE_EXIT 0x94d
#define OPCODE_DEPBAR 0x91a

/* The four register files, numbered as one. The last of each is constant. */
enum { R0, RZ = 255, UR0, URZ = UR0 + 63, P0, PT = P0 + 7, UP0, UPT = UP0 + 7, ALL_REGISTERS };

/* Where an instruction runs. That decides when it reads and writes. */
enum unit {
    /* After a fixed number of cycles. */
    ALU,
    VOTE,
    FMA,
    WIDE,     /* IMAD.WIDE and IMAD.HI */
    WIDE_LOW, /* the first of two results */
    HALF,
    DOUBLE,
    CLOCK, /* CS2R and LEPC */
    UNIFORM,
    UNIFORM_MOVE,
    TO_UNIFORM,
    UNIFORM_VOTE,
    BRANCH,
    /* From a queue, at any time. */
    FIRST_QUEUE,
    SCALAR = FIRST_QUEUE, /* conversions, MUFU, and counts of bits */
    CONSTANT,
    SPECIAL,
    SHARED,
    GLOBAL, /* also local and generic */
    OTHER,
};

/* An instruction's inputs, then its outputs. G is the guard, and U the uniform part of an address. */
enum slot { A, B, C, U, P, Q, R, G, D, X, Y, SLOTS };

enum argument_kind { ABSENT, REGISTERS, PREDICATE_SET, UNIFORM_PREDICATE_SET, IMMEDIATE, IN_BANK };

struct argument {
    uint8_t kind, words, bank;
    bool negated, absolute;
    uint64_t value; /* the first register, a bit for each predicate, the number itself, or an offset in the bank */
};

struct lane;
struct operation;

/*
 * An opcode below 0x200 is that of an ALU instruction, whose next three bits give the form of its sources. Letters in
 * `layout` stand for the fields that the instruction has, and digits for its forms:
 *
 *     d a b c   the result and the sources, in capitals if they have 64 bits
 *     p q r     predicates read, at bits 87, 77 and 68
 *     x y       predicates written, at bits 81 and 84
 *     n f       sources can be negated; with f, they are floats and can also be made absolute
 *     u         the opcode plus 0x80 does the same with uniform registers
 */
struct opcode_row {
    uint16_t opcode;
    const char *name, *layout;
    enum unit unit;
    uint128 modifiers; /* the other bits that may be set */
    void (*execute)(struct lane *lane);
    void (*decode_more)(struct operation *operation);
};

/* Each ends with an empty row. */
extern const struct opcode_row integer_rows[], float_rows[], access_rows[], collective_rows[], control_rows[];

struct operation {
    uint128 word, understood;
    const struct opcode_row *row;
    enum unit unit;
    struct argument arguments[SLOTS];
    int64_t offset; /* of an address */
    unsigned size;  /* of an access */
    bool has_descriptor;
};

static inline uint128 word_at(const void *bytes)
{
    uint128 word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t field(const struct operation *operation, unsigned first, unsigned count)
{
    return (uint64_t)((operation->word & BITS(first, count)) >> first);
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* From the next instruction. */
static inline int64_t branch_offset(const struct operation *operation)
{
    return sign_extend(field(operation, 16, 8) | field(operation, 34, 48) << 8, 56) * 4;
}

static inline bool is_constant_register(uint64_t number)
{
    return number == RZ || number == URZ || number == PT || number == UPT;
}

static inline bool is_uniform_register(uint64_t number)
{
    return number >= UP0 || (number >= UR0 && number < P0);
}

/* False if the opcode or any bit is unknown. */
bool decode(struct operation *operation, uint128 word);
/* Reads a field, and notes that it is understood. */
uint64_t take(struct operation *operation, unsigned first, unsigned count);
void take_registers(struct operation *operation, enum slot slot, unsigned file, unsigned first, unsigned words);
void take_immediate(struct operation *operation, enum slot slot, unsigned first, unsigned count);
/* Lists up to 8 registers, without the constant ones, and returns how many. */
unsigned registers_of(const struct argument *argument, uint16_t *numbers);
