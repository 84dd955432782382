/* Writes code that computes, before a loop, the range that an affine address (see induction.h) will cover. */
#pragma once

#include "libguard/ptx/checks/induction.h"

struct ptx_loop_range {
    struct ptx_checks *checks;
    uint32_t loop;
    struct ptx_term repeats;   /* the number of iterations after the first; 32 bits */
    struct ptx_term is_unsure; /* true at run time if the range may be wrong, as after an overflow; the filter fails */
};

/* How far an address gets below and above its value in the first iteration, and its step. */
struct ptx_reach {
    struct ptx_term down, up, step;
};

/* Guesses how often a loop goes round again, if the left side of its test starts as `first` and moves by `step`. */
struct ptx_term ptx_estimate_repeats(struct ptx_code *code, const struct ptx_test *test, struct ptx_term first,
                                     struct ptx_term step);
/* Computes whether the loop may go on for longer than that guess, or the guess is above INT32_MAX, or `otherwise`. */
struct ptx_term ptx_is_miscounted(struct ptx_code *code, const struct ptx_test *test, struct ptx_term first,
                                  struct ptx_term step, struct ptx_term repeats, struct ptx_term otherwise);
/* Counts the iterations. After this, ptx_evaluate() gives each operand's value in the first iteration. */
struct ptx_loop_range ptx_start_loop_range(struct ptx_checks *checks, uint32_t loop);
struct ptx_reach ptx_address_reach(struct ptx_loop_range *range, const struct ptx_operand *base, unsigned bits);
/* Copies the loop's counters, as they are on entry, to new registers. The result has one for each counter. */
struct ptx_term *ptx_bind_counters(struct ptx_checks *checks, uint32_t loop);
/* Moves those registers on to the next iteration. */
void ptx_advance_counters(struct ptx_checks *checks, uint32_t loop, const struct ptx_term *registers);
