/*
 * Decides where a function's accesses are checked. A "checkpoint" is an instruction that is replaced by a branch to a
 * stub. It covers those accesses that follow in its block whose registers are ready by then. Accesses that differ only
 * in their constant offsets form a "group", which takes one test.
 */
#pragma once

#include "libguard/sass/roots.h"
#include "libguard/sass/scoreboards.h"

struct sass_access {
    uint32_t index;
    uint32_t site; /* the first access of the same space and kind; without lines, those to one buffer are one bug */
    struct sass_address address;
    struct sass_origin origin;
    uint8_t unused_bytes; /* before the first one that the program wants */
    uint8_t size;         /* from there on */
    bool may_overhang;    /* only its first byte must be in bounds, so that is its size */
};

struct sass_group {
    uint32_t leader;    /* its first access */
    int32_t first, end; /* the bytes that it spans, from the base */
    uint8_t alignment;  /* that the base must have */
};

struct sass_checkpoint {
    uint32_t index;
    uint32_t block_start;
    uint32_t first_access, end_access, first_group, end_group;
    struct sass_set inputs; /* what its addresses depend on */
    struct sass_pending pending;
};

struct sass_plan {
    CG_VECTOR(struct sass_access) accesses;
    CG_VECTOR(struct sass_group) groups;
    CG_VECTOR(struct sass_checkpoint) checkpoints;
    uint32_t safe_count;      /* accesses that need no check */
    uint32_t unchecked_count; /* instructions that touch memory, and get none */
};

/* The caller frees the plan, whatever the outcome. */
enum cg_skip_reason sass_plan_checks(struct sass_plan *plan, const struct sass_function *function);
void sass_plan_free(struct sass_plan *plan);
