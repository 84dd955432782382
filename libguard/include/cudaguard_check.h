/* A fixture for Check, by which an error fails the test that caused it. */
#ifndef CUDAGUARD_CHECK_H
#define CUDAGUARD_CHECK_H

#include "cudaguard_testing.h"

#include <check.h>

static size_t cudaguard_check_next;

static inline void cudaguard_check_set_up(void)
{
    cudaguard_check_next = cudaguard_test_boundary();
}

static inline void cudaguard_check_tear_down(void)
{
    const struct cudaguard_finding *error = cudaguard_next_error(&cudaguard_check_next, cudaguard_test_boundary());
    /* Check ends the program if a message is longer than a few KiB. */
    if (error)
        ck_abort_msg("%.2000s", error->text);
}

/* Call this before adding the test case's other checked fixtures, so that it covers them too. */
static inline void cudaguard_check_add_fixture(TCase *tests)
{
    tcase_add_checked_fixture(tests, cudaguard_check_set_up, cudaguard_check_tear_down);
}

#endif
