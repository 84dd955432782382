/*
 * Analyses loops. A "counter" is a phi to which each iteration adds the same amount. A value is "invariant" if it can
 * be computed before the loop, and "affine" if it changes by a fixed step, as a * counter + b does.
 */
#pragma once

#include "libguard/ptx/analysis/counters.h"
#include "libguard/ptx/checks/groups.h"

/* The checks that are made once, before a loop. It is "counted" if its iterations can be counted on entry. */
struct ptx_loop_plan {
    bool has_entry, is_counted;
    struct ptx_point point;
    struct ptx_operand entered; /* the predicate under which `point` leads into the loop, if there is one */
    struct ptx_operand goes_on; /* the predicate under which the loop goes round again */
    struct ptx_test test;       /* the same, with an affine value on the left and an invariant on the right */
    ptx_indices counters;       /* the counters that addresses or the loop's test depend on */
    ptx_groups groups;          /* checked for all iterations at once */
    PTX_LIST(const struct ptx_access *) lookups; /* accesses checked in the loop, with bounds fetched here */
    PTX_LIST(struct ptx_limit *) limits;         /* computed here from those bounds */
    const struct ptx_term *nest_failed;          /* for `groups`, as in struct ptx_checkpoint */
};

void ptx_analyse_loop(struct ptx_checks *checks, uint32_t loop);
bool ptx_is_invariant(const struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand);
/* This ignores overflow, which the code from loop_ranges.c rules out at run time. */
bool ptx_is_affine(struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand);
/* If `formula` computes x plus something invariant, this returns x; otherwise NULL. */
const struct ptx_operand *ptx_incremented_operand(const struct ptx_checks *checks, uint32_t loop,
                                                  const struct ptx_instruction *formula);
