/* What the next calls of a mock library do, for a test to set, and what the last ones were given. */
#pragma once

#include <cuda.h>
#include <stdint.h>

struct mock {
    int status;         /* if not 0, they return it and launch nothing */
    int is_idle;        /* they launch nothing */
    CUdeviceptr target; /* their kernel writes a word here, unless it is 0 */
    CUdeviceptr copy_to, copy_from;
    size_t copy_bytes; /* if not 0, they first make this copy */
    CUstream stream;
    int ranks, rank;
    unsigned calls;
    uint64_t last_argument;
    double reals[2];
};

extern struct mock mock;
