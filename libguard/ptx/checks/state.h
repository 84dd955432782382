/*
 * The checks of one function. Each access has an exact check, which is a call. Unless the settings ask for plain
 * checks, those calls are gathered at a few checkpoints, behind filters that pass only when all of them would.
 */
#pragma once

#include "libguard/ptx/analysis/ranges.h"
#include "libguard/ptx/checks/exact_check.h"
#include "libguard/ptx/emit/evaluate.h"
#include "libguard/ptx/ir/cfg.h"

/* What one instruction touches at one of its addresses. */
struct ptx_access {
    uint32_t instruction, site;
    enum ptx_measure measure;
    enum ptx_space space;
    struct ptx_origin origin;
    const struct ptx_operand *address;
    struct ptx_operand base; /* the address is base + offset */
    int64_t offset;
    uint32_t unused_bytes; /* at the start of a widened load */
    uint32_t size;         /* of the rest; 0 if it is known only at run time */
    uint32_t alignment;
    bool may_overhang; /* part of an emulated small atomic: one byte in bounds is enough */
};

struct ptx_root {
    struct ptx_term address; /* 64 bits, or 32 for a symbol in its own window */
    struct ptx_term extent;  /* a size, or a PTX_EXTENT_ marker */
};

/* It holds in one scope of evaluation. */
struct ptx_symbol_root {
    uint32_t generation;
    enum ptx_space space;
    struct ptx_origin origin;
    struct ptx_root root;
};

struct ptx_value_checks {
    struct ptx_root *carried;
    struct ptx_lookup *lookup;
    uint32_t evolution; /* in its innermost loop; see induction.c */
    struct ptx_term *step;
    bool step_is_counted; /* the step was found with the number of iterations known */
};

struct ptx_checks {
    struct ptx_function *function;
    struct ptx_exact_check *exact_check;
    enum ptx_calling calling;
    struct ptx_facts facts;
    struct ptx_code code;
    PTX_LIST(struct ptx_access) accesses;          /* in reverse postorder */
    PTX_LIST(struct ptx_checkpoint) * checkpoints; /* for each block, by rising position */
    struct ptx_loop_plan *loops;
    struct ptx_value_checks *values;
    PTX_LIST(struct ptx_lookup *) unfinished_lookups;
    uint32_t *regions;          /* for each block; it changes wherever a loop starts or ends */
    ptx_indices roots_to_carry; /* values whose carried roots are used but not yet computed */
    struct ptx_symbol_root last_symbol_root;
    uint32_t checked_count, unchecked_count;
};

/* Sets up `checks` for a parsed function, and runs the passes of analysis/ on it. */
void ptx_checks_start(struct ptx_checks *checks, struct ptx_function *function, struct ptx_exact_check *exact_check);

static inline unsigned ptx_address_bits(const struct ptx_access *access)
{
    return ptx_is_window(access->space) ? 32 : 64;
}

static inline bool ptx_has_static_size(const struct ptx_declaration *symbol)
{
    return symbol->sizing == SIZE_KNOWN && symbol->size <= INT32_MAX && symbol->space != SPACE_PARAM;
}
