/*
 * The data that the passes in this folder share while they work on one function. They use these terms:
 *
 *   root         the pointer or array that an address was computed from; see analysis/facts.h
 *   extent       the size of a root's array, or a marker that says where else its bounds come from
 *   exact check  a device function that decides whether an access is bad, and records it; see exact_check.h
 *   filter       a few inline comparisons that skip the exact check; they pass only if it would find nothing
 *   group        accesses at constant offsets from one base register, which one filter covers
 *   checkpoint   a point in the code at which the filters of several groups share one branch
 *   nest filter  a filter before a loop that lets threads skip those inside; see nest_filters.h
 *   window       shared, local or constant memory: a small space whose addresses are 32-bit offsets
 *   lookup       getting a root's bounds; for global memory, from the table in kernels/checks_abi.h
 */
#pragma once

#include "libguard/ptx/analysis/ranges.h"
#include "libguard/ptx/checks/exact_check.h"
#include "libguard/ptx/emit/evaluate.h"
#include "libguard/ptx/ir/cfg.h"

/* What one instruction touches at one of its addresses. */
struct ptx_access {
    uint32_t instruction, site;
    enum cg_access kind;
    enum ptx_measure measure;
    enum ptx_space space;
    struct ptx_origin origin;
    const struct ptx_operand *address;
    struct ptx_operand base; /* the address is base + offset */
    int64_t offset;
    uint32_t unused_bytes; /* bytes at the start of a widened load that the program doesn't use */
    uint32_t size;         /* the bytes used after those; 0 if that is known only at run time */
    uint32_t alignment;
    uint32_t tile_layout; /* for a wgmma operand: not 0, and equal where equal descriptors mean equal sizes */
    uint32_t passed_root; /* in a twin: 1 + the number of its root among those whose bounds are passed; else 0 */
    bool may_overhang;    /* it may be part of an emulated small atomic, so one byte in bounds is enough */
};

struct ptx_root {
    struct ptx_term address; /* 64 bits, or 32 for a symbol in its own window */
    struct ptx_term extent;  /* a size, or a PTX_EXTENT_ marker */
};

/* The registers in which a variable's root was last computed. They are valid for one ptx_code.generation. */
struct ptx_symbol_root {
    uint32_t generation;
    enum ptx_space space;
    struct ptx_origin origin;
    struct ptx_root root;
};

struct ptx_value_checks {
    struct ptx_root *carried;  /* the registers that hold its carried root, if that has been asked for */
    struct ptx_lookup *lookup; /* the latest lookup with this value as the root */
    uint32_t evolution;        /* how the value changes in its innermost loop; see induction.c */
    struct ptx_term *step;     /* what each iteration adds to it; see loop_ranges.c */
    bool step_is_counted;      /* the step was found with the number of iterations known */
};

struct ptx_checks {
    struct ptx_function *function;
    struct ptx_exact_check *exact_check;
    struct cg_twin *twin;    /* NULL unless this copy of the kernel is its twin; see passed_bounds.h */
    bool has_parameter_root; /* so a twin would help */
    enum ptx_calling calling;
    struct ptx_facts facts;
    struct ptx_code code;
    PTX_LIST(struct ptx_access) accesses;          /* in reverse postorder */
    PTX_LIST(struct ptx_checkpoint) * checkpoints; /* for each block, by rising position */
    struct ptx_loop_plan *loops;
    struct ptx_value_checks *values;
    PTX_LIST(struct ptx_lookup *) unfinished_lookups;
    uint32_t *regions;          /* for each block: a number that changes wherever a loop starts or ends */
    ptx_indices roots_to_carry; /* values whose carried roots are used but not yet computed */
    struct ptx_symbol_root last_symbol_root;
    struct ptx_origin tile_origin; /* the array that wgmma reads from; see tiles.h */
    const bool *inline_blocks;     /* for CALLING_INLINE; see assembly.h */
    uint32_t inlined_count;        /* copies of the exact check in this function */
    uint32_t checked_count, unchecked_count;
};

/* Sets up `checks` for a parsed function, and runs the passes of analysis/ on it. */
void ptx_checks_start(struct ptx_checks *checks, struct ptx_function *function, struct ptx_exact_check *exact_check);

static inline unsigned ptx_address_bits(const struct ptx_access *access)
{
    return ptx_is_window(access->space) ? 32 : 64;
}

/* Whether it is an operand of wgmma. Then its `address` and `base` are a descriptor; see tiles.h. */
static inline bool ptx_is_tile(const struct ptx_access *access)
{
    return access->measure == MEASURE_TILE_A || access->measure == MEASURE_TILE_B;
}

/* Whether it is a texture fetch. Then its `base` is a handle, and all that is checked is that its buffer lives. */
static inline bool ptx_is_fetch(const struct ptx_access *access)
{
    return access->measure == MEASURE_TEXTURE;
}

static inline bool ptx_has_static_size(const struct ptx_declaration *symbol)
{
    return symbol->sizing == SIZE_KNOWN && symbol->size <= INT32_MAX && symbol->space != SPACE_PARAM;
}
