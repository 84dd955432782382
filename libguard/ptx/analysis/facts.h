/* Where each value comes from, and how far it can be from there. */
#pragma once

#include "libguard/ptx/ir/values.h"

enum ptx_origin_kind {
    ORIGIN_INTEGER,    /* made of constants and scaled terms: no pointer */
    ORIGIN_VALUE,      /* an offset from a 64-bit value of which we know nothing more: a parameter, a load */
    ORIGIN_SYMBOL,     /* an offset from a variable */
    ORIGIN_CARRIED,    /* an offset from a value that brings its root along at run time: a select, a phi */
    ORIGIN_MIXED,      /* perhaps a pointer, with no single root */
    ORIGIN_DIFFERENCE, /* a possible pointer was subtracted, so this may lead from one buffer to another */
    ORIGIN_DISTANCE,   /* such a difference, counted in elements */
};

struct ptx_origin {
    uint8_t kind;
    uint8_t space;           /* that the value is an address in; a global address counts as generic */
    bool is_certain;         /* the root is known to be a pointer; a difference, to be between two variables */
    bool is_external;        /* made of kernel parameters and global memory, which hold no shared or local address */
    bool is_word_arithmetic; /* it was rounded down to a 4-byte word, or is the remainder of that */
    uint32_t root;           /* a value or a symbol */
    uint32_t array;          /* in a stack frame: 1 + the offset of the array; else 0 */
    struct ptx_ends {
        uint32_t from, to;
    } ends; /* with no root: the roots in a subtraction on the way here, or 0 */
};

/* The value is congruent to a number from `low` to `high`. For a value with a root, this is about the offset. */
struct ptx_range {
    bool is_bounded;
    uint8_t zeros; /* low bits known to be 0 */
    int64_t low, high;
};

struct ptx_facts {
    struct ptx_function *function;
    struct ptx_origin *origins; /* for each value */
    struct ptx_range *ranges;
    ptx_indices frame_offsets;                 /* where the variables of the stack frame start, in rising order */
    PTX_LIST(struct ptx_origin) stored_arrays; /* those that a loaded pointer is compared with */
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

/* The space whose addresses are the same numbers as those of `space`. */
static inline enum ptx_space ptx_canonical_space(enum ptx_space space)
{
    return space == SPACE_GLOBAL ? SPACE_GENERIC : space == SPACE_CLUSTER ? SPACE_SHARED : space;
}

/* Whether a phi's input arrives over an edge that closes a cycle. */
static inline bool ptx_is_back_edge(const struct ptx_function *function, const struct ptx_value *phi, uint32_t input)
{
    const struct ptx_block *block = &function->blocks.items[phi->defined.block];
    return function->blocks.items[block->predecessors.items[input]].order >= block->order;
}

static inline uint32_t ptx_input_count(const struct ptx_function *function, const struct ptx_value *phi)
{
    return function->blocks.items[phi->defined.block].predecessors.count;
}
