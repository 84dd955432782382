/*
 * What the analysis knows about each value of a function.
 *
 * An address is usually a pointer plus an offset, as p + 4 * i. The pointer is the address's "root": its one term that
 * is neither scaled nor subtracted. An access is checked against the bounds of its root, so that p[i] is caught even if
 * it lands in another buffer. A value's "origin" says which root it has, or why it has none. A root that is chosen at
 * run time, as in `c ? p : q`, is "carried": added code keeps it in registers beside the value.
 */
#pragma once

#include "libguard/ptx/ir/values.h"

enum ptx_origin_kind {
    ORIGIN_INTEGER,    /* made of constants and scaled terms, so it is no pointer */
    ORIGIN_VALUE,      /* an offset from a 64-bit value that we can't trace further, such as a parameter or a load */
    ORIGIN_SYMBOL,     /* an offset from a variable */
    ORIGIN_CARRIED,    /* an offset from a value whose root is carried, such as a select or a phi */
    ORIGIN_MIXED,      /* perhaps a pointer, with no single root */
    ORIGIN_DIFFERENCE, /* a possible pointer was subtracted, so this may lead from one buffer to another */
    ORIGIN_DISTANCE,   /* such a difference after a division, as when it is counted in elements */
};

struct ptx_origin {
    uint8_t kind;
    uint8_t space;           /* the space that the value is an address in; global counts as generic */
    bool is_certain;         /* the root is surely a pointer; for a difference: it is between two variables */
    bool is_external;        /* it comes from kernel parameters or global memory, so it isn't shared or local */
    bool is_word_arithmetic; /* it was rounded down to a 4-byte word, or is the remainder of that */
    uint32_t root;           /* the index of a value or, for ORIGIN_SYMBOL, of a declaration */
    uint32_t array;          /* if the root is a stack frame: 1 + the offset of the array in it; else 0 */
    struct ptx_ends {
        uint32_t from, to;
    } ends; /* if the value has no root and was made from `to - from`: those two roots; else 0 */
};

/* A value lies from `low` to `high`, modulo its register's size. For a value with a root, this describes the offset. */
struct ptx_range {
    bool is_bounded;
    uint8_t zeros; /* how many low bits are known to be 0 */
    int64_t low, high;
};

struct ptx_facts {
    struct ptx_function *function;
    struct ptx_origin *origins; /* for each value */
    struct ptx_range *ranges;
    ptx_indices frame_offsets;                 /* where the variables of the stack frame start, in rising order */
    PTX_LIST(struct ptx_origin) stored_arrays; /* arrays that a loaded pointer may be in; see stored_pointers.c */
};

static inline bool ptx_has_root(struct ptx_origin origin)
{
    return origin.kind == ORIGIN_VALUE || origin.kind == ORIGIN_SYMBOL || origin.kind == ORIGIN_CARRIED;
}

static inline bool ptx_same_root(struct ptx_origin a, struct ptx_origin b)
{
    return a.kind == b.kind && a.root == b.root && a.array == b.array;
}

static inline uint32_t ptx_array_offset(struct ptx_origin origin)
{
    return origin.array ? origin.array - 1 : 0;
}

/* Global addresses are also generic ones, and a block's shared addresses are also cluster ones. */
static inline enum ptx_space ptx_canonical_space(enum ptx_space space)
{
    return space == SPACE_GLOBAL ? SPACE_GENERIC : space == SPACE_CLUSTER ? SPACE_SHARED : space;
}

/* Whether a phi's input arrives over an edge that closes a cycle, and so is computed after the phi. */
static inline bool ptx_is_back_edge(const struct ptx_function *function, const struct ptx_value *phi, uint32_t input)
{
    const struct ptx_block *block = &function->blocks.items[phi->defined.block];
    return function->blocks.items[block->predecessors.items[input]].order >= block->order;
}

static inline uint32_t ptx_input_count(const struct ptx_function *function, const struct ptx_value *phi)
{
    return function->blocks.items[phi->defined.block].predecessors.count;
}
