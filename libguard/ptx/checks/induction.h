/*
 * Analyses loops. A "counter" is a phi to which each iteration adds the same amount. A value is "invariant" if it can
 * be computed before the loop, and "affine" if it changes by a fixed step, as a * counter + b does.
 */
#pragma once

#include "libguard/ptx/checks/groups.h"

/* A loop goes on while `counter` compares so with `limit`. */
struct ptx_loop_test {
    struct ptx_operand condition, counter, limit;
    enum ptx_comparison comparison;
    struct ptx_type type;
};

/* What is done ahead of a loop. */
struct ptx_loop_plan {
    bool has_entry, is_counted;
    struct ptx_point point;
    struct ptx_operand entered; /* the predicate under which the loop follows that point, if there is one */
    struct ptx_loop_test test;
    ptx_indices counters;                        /* phis that change by the same step in each iteration */
    ptx_groups groups;                           /* checked for all iterations at once */
    PTX_LIST(const struct ptx_access *) lookups; /* checked inside, against bounds that are fetched here */
};

void ptx_analyse_loop(struct ptx_checks *checks, uint32_t loop);
bool ptx_is_invariant(const struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand);
/* This ignores overflow, which the code from loop_ranges.c rules out at run time. */
bool ptx_is_affine(struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand);
/* A counter's value on entry to the loop or, if `on_entry` is false, its value for the next iteration. */
struct ptx_operand ptx_counter_input(const struct ptx_checks *checks, uint32_t loop, uint32_t phi, bool on_entry);
/* If `formula` computes x plus something invariant, this returns x; otherwise NULL. */
const struct ptx_operand *ptx_incremented_operand(const struct ptx_checks *checks, uint32_t loop,
                                                  const struct ptx_instruction *formula);
