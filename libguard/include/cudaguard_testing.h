/*
 * What the headers for GoogleTest, Catch2 and Check share: a way to go through the errors that one test caused. Use it
 * to adapt another framework. With CUDAGUARD_OPTIONAL defined and the library absent, there are never any errors.
 */
#ifndef CUDAGUARD_TESTING_H
#define CUDAGUARD_TESTING_H

#include "cudaguard.h"

#include <string.h>

/* Sweeps, and returns the index that the next finding will get. Call it before and after a test. */
static inline size_t cudaguard_test_boundary(void)
{
#ifdef CUDAGUARD_OPTIONAL
    if (!cudaguard_sweep)
        return 0;
#endif
    cudaguard_sweep();
    return cudaguard_finding_count();
}

/* Returns the first error from `*index` up to the boundary `end`, and moves the index past it. NULL if none is left. */
static inline const struct cudaguard_finding *cudaguard_next_error(size_t *index, size_t end)
{
    while (*index < end) {
        const struct cudaguard_finding *finding = cudaguard_get_finding((*index)++);
        if (finding && strcmp(finding->severity, "error") == 0)
            return finding;
    }
    return NULL;
}

#endif
