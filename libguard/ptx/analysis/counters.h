/*
 * Finds the shape of a loop's counting. A "counter" is a phi in the loop's header that each iteration adds to. Whether
 * what is added stays the same from one iteration to the next is for the caller to find out.
 */
#pragma once

#include "libguard/ptx/analysis/conditions.h"

#define PTX_MAX_ADDENDS 16U

/* A phi in a loop's header, plus or minus some operands. */
struct ptx_sum {
    uint32_t phi, count;
    struct ptx_addend {
        const struct ptx_operand *operand;
        bool is_subtracted;
    } addends[PTX_MAX_ADDENDS];
};

/* A test that holds whenever its loop goes round again. Its left side is `tested`: a sum that starts at a counter. */
struct ptx_counted_test {
    struct ptx_test test;
    uint32_t block; /* the block whose branch makes the test */
    struct ptx_sum tested, step;
};

/* The loop that has this phi in its header, if it has one entry and one latch; otherwise PTX_NONE. */
uint32_t ptx_loop_of_phi(const struct ptx_function *function, uint32_t phi);
/* Such a phi's value on entry to the loop or, if `on_entry` is false, its value for the next iteration. */
struct ptx_operand ptx_counter_input(const struct ptx_function *function, uint32_t phi, bool on_entry);
/* Finds what an iteration adds to such a phi. False if it is no counter. */
bool ptx_find_step(const struct ptx_function *function, uint32_t phi, struct ptx_sum *step);
/* False if the condition, which must hold on the loop's back edge, doesn't compare one of its counters. */
bool ptx_read_counted_test(const struct ptx_function *function, uint32_t loop, const struct ptx_condition *condition,
                           struct ptx_counted_test *counted);
