/* Where each value comes from, and how far it can be from there. */
#pragma once

#include "libguard/ptx/ir/function.h"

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

/* `facts` starts zeroed. */
void ptx_find_origins(struct ptx_facts *facts, struct ptx_function *function);
struct ptx_origin ptx_symbol_origin(const struct ptx_function *function, uint32_t symbol);
struct ptx_origin ptx_origin_of(const struct ptx_facts *facts, const struct ptx_operand *operand);
/* What is known of a value that may be either. If the result is ORIGIN_CARRIED, `value` is its root. */
struct ptx_origin ptx_join_origins(struct ptx_origin a, struct ptx_origin b, uint32_t value);

/* results.c: a pointer that a function returns keeps the root that it had inside. */
void ptx_find_result_roots(struct ptx_module *module);
/* Sets `origin`, if the instruction loads a call's result and that has a known root. */
void ptx_follow_result(const struct ptx_facts *facts, uint32_t load, struct ptx_origin *origin);

/* tables.c: lists the arrays that pointers in memory may belong to. If there are any, origins must be found again. */
bool ptx_find_stored_arrays(struct ptx_facts *facts);

/* frames.c: nvcc puts all of a function's local arrays in one variable. */
void ptx_find_frame_offsets(struct ptx_facts *facts);
/* Whether the instruction takes the address of one variable in the frame. */
bool ptx_selects_frame_array(const struct ptx_function *function, const struct ptx_instruction *instruction);
/* The size of the array behind an ORIGIN_SYMBOL of known size. */
uint64_t ptx_array_size(const struct ptx_facts *facts, struct ptx_origin origin);

/* ranges.c */
void ptx_find_ranges(struct ptx_facts *facts);
/* The range of an operand's offset from the root of `origin`, or of the operand itself if that has no root. */
struct ptx_range ptx_range_of(const struct ptx_facts *facts, const struct ptx_operand *operand,
                              struct ptx_origin origin, unsigned bits);
/* Whether an exact `or` with a constant only sets bits that were clear, and so adds. */
bool ptx_or_adds(const struct ptx_facts *facts, const struct ptx_instruction *instruction);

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
