/*
 * Where a function's accesses are checked, and which of them share a test. A "checkpoint" is an instruction that is
 * replaced by a branch to a stub. It covers accesses that follow in its block, whose addresses can be worked out by
 * then. Accesses that differ only in their constant offsets form a "group", which takes one test.
 */
#pragma once

#include "libguard/sass/formulas.h"
#include "libguard/sass/scoreboards.h"

struct sass_access {
    uint32_t index, checkpoint;  /* both are instructions */
    uint32_t site;               /* the first access of the same space and kind; without lines, they are one bug */
    struct sass_address address; /* its offset is added to the formula */
    struct sass_formula formula; /* at the checkpoint */
    struct sass_origin origin;
    uint8_t unused_bytes; /* before the first one that the program wants */
    uint8_t size;         /* from there on */
    bool may_overhang;    /* only one of its bytes must be in bounds; filters test the first, so its size is 1 */
    uint8_t used_word;    /* 1 + the number of the word that init_check tests, or 0 */
};

struct sass_group {
    uint32_t leader;    /* its first access */
    int32_t first, end; /* the bytes that it spans, from the formula's value */
    uint8_t alignment;  /* that the formula's value must have */
    bool ends_walk;     /* its test and another's cover the groups between them, which are left out */
};

struct sass_checkpoint {
    uint32_t index;
    bool is_in_loop;
    bool precedes_assertion; /* its block ends with the call of __assertfail; it may then cover no access */
    uint32_t first_access, end_access, first_group, end_group;
    struct sass_set inputs; /* what its addresses depend on */
    struct sass_pending pending;
};

struct sass_plan {
    CG_VECTOR(struct sass_access) accesses;
    CG_VECTOR(struct sass_group) groups;
    CG_VECTOR(struct sass_checkpoint) checkpoints;
    uint32_t checked_count;   /* accesses that have a check, or need none */
    uint32_t unchecked_count; /* instructions that touch memory, and get none */
    bool has_silent_trap;     /* a trap, or a call that may be an assertion, with no checkpoint that precedes it */
};

/* Whether their formulas differ at most in the scale of one index, and all else about their tests is the same. */
bool sass_are_on_one_walk(const struct sass_access *a, const struct sass_access *b);
/* Sorts the accesses by checkpoint, and gives each checkpoint its accesses and groups. False when out of memory. */
bool sass_form_groups(struct sass_plan *plan);
