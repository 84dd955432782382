/* What each opcode does with its fields. The rows come from kernels that we compiled, read with nvdisasm. */
#pragma once

#include "libguard/sass/word.h"
#include "libguard/support/access.h"

/* The operations that an analysis tells apart. */
enum sass_role {
    ROLE_UNKNOWN,
    ROLE_OTHER,
    /* These can lead from a pointer to an address. */
    ROLE_MOVE,
    ROLE_SELECT,
    ROLE_ADD,
    ROLE_SHIFT_ADD,
    ROLE_MULTIPLY_ADD,
    ROLE_LOGIC,
    ROLE_SHIFT,
    ROLE_LOAD_CONSTANT,
    ROLE_ACCESS,
    /* These have operands of their own kind. */
    ROLE_READ_PREDICATES,
    ROLE_WRITE_PREDICATES,
    ROLE_READ_CLOCK,
    ROLE_WARPGROUP_MMA,
    ROLE_SET_REGISTER_COUNT,
    ROLE_COUNTED_BOARD,
    ROLE_COLLECTIVE_START,
    ROLE_COLLECTIVE_END,
    /* These end a basic block. */
    ROLE_BRANCH,
    ROLE_INDIRECT_BRANCH,
    ROLE_CALL,
    ROLE_EXTERNAL_CALL,
    ROLE_RETURN,
    ROLE_EXIT,
    ROLE_TRAP,
};

enum sass_trait {
    /* Which predicate fields it uses; see word.h. */
    TRAIT_OUT = 1 << 0,
    TRAIT_SECOND_OUT = 1 << 1,
    TRAIT_IN = 1 << 2,
    TRAIT_SECOND_IN = 1 << 3,
    TRAIT_THIRD_IN = 1 << 4,
    TRAIT_NO_FORM = 1 << 5,     /* its operands stay in their fields, whatever the form */
    TRAIT_UNIFORM_D = 1 << 6,   /* its result goes to a uniform register */
    TRAIT_ANY_UNIFORM = 1 << 7, /* any of its fields may start a run of uniform registers */
    TRAIT_AT_MOST = 1 << 8,     /* its result may be narrower than the row says */
    TRAIT_QUEUED = 1 << 9,      /* it takes an unknown time, so it needs a scoreboard */
    TRAIT_SLOW = 1 << 10,       /* its result takes a fixed time, but longer than an integer's */
    TRAIT_UNCHECKED = 1 << 11,  /* it touches memory in a way that we don't check */
    TRAIT_CONVERTS = 1 << 12,   /* its result has one register, unless its type has 64 bits */
};

struct sass_opcode {
    uint8_t role;
    uint8_t d, a, b, c; /* how many registers each operand has */
    uint16_t traits;
};

enum sass_sizing {
    SIZING_LOAD_STORE,
    SIZING_ATOMIC,
    SIZING_FLOAT_ATOMIC,
    SIZING_MATRICES, /* each of the first 8, 16 or 32 lanes gives the address of a 16-byte row */
};

/* Where an instruction keeps an address and its data. A place is a field's first bit, and 0 means none. */
struct sass_address_layout {
    uint16_t opcode;
    uint8_t space; /* CG_SPACE_NONE for a generic address */
    uint8_t access;
    uint8_t sizing;
    uint8_t base;
    struct sass_field offset;
    uint8_t uniform;    /* of the uniform register, if SASS_HAS_UNIFORM is set */
    uint8_t descriptor; /* this bit says that the uniform register holds a descriptor, and is no part of the address */
    uint8_t wide_base;  /* beside a uniform part, the base has 64 bits only if this bit is set */
    uint8_t result, data, compared;
};

/* Both give an all-zero row for an opcode that we don't know. */
struct sass_opcode sass_opcode_of(sass_word word);
/* A copy has two addresses, and `nth` chooses one. */
struct sass_address_layout sass_layout_of(sass_word word, unsigned nth);
/* Whether it is the uniform datapath's version of an arithmetic instruction. */
bool sass_is_uniform(sass_word word);
/* Whether an opcode that we don't know lies among those that change the flow of control, or that touch memory. */
bool sass_may_branch(sass_word word);
bool sass_may_access(sass_word word);
