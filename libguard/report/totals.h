/* The numbers in a run's summary: how much was found, and how much was checked. */
#pragma once

#include "libguard/support/basics.h"

struct cg_totals {
    uint64_t errors, warnings, suppressed, unmet_expectations;
};

/* A kernel that ran without access checks. */
struct cg_unchecked_kernel {
    const char *mangled;
    const char *reason; /* a word for JSON, such as "no-ptx" */
    const char *advice; /* why, and the flag that would fix it; may be NULL */
    uint64_t launches;
    bool excluded;                      /* by the user's own options, so that require=access doesn't count it */
    uint64_t launches_in_checked_calls; /* those of `launches` */
};

struct cg_coverage {
    uint64_t launches, launches_checked;
    uint64_t launches_with_segment; /* checked ones in which a pointer had only the bounds of a pool's segment */
    uint64_t launches_without_init_check, buffers_not_filled; /* both 0 unless init_check is on */
    uint64_t buffers_guarded, buffers_unguarded;
    uint64_t unchecked_instructions; /* in kernels that ran rewritten code */
    uint64_t degraded_contexts;      /* where a call of ours failed, so that findings from kernels may be lost */
    bool last_checks_skipped;        /* the process ended in a way that left no room for the last sweep */
    const struct cg_unchecked_kernel *unchecked;
    size_t unchecked_count;
    const char *const *opaque_pools; /* memory pools whose objects we can't see, each with advice */
    size_t opaque_pool_count;
    uint64_t launches_in_checked_calls; /* made by a library, in a call whose extents were all checked */
};
