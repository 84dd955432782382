/* Counts the launches with and without access checks, and the other gaps, for the summary. */
#pragma once

#include "libguard/core/state/launch_log.h"

/* What we remember of one kernel. */
struct cg_kernel_history {
    const struct cg_kernel *kernel;
    uint64_t launches, unchecked_launches;
    uint64_t launches_in_checked_calls; /* among the unchecked ones */
    cg_tick last_overrun,
        last_late_write;       /* when we last read a record of its writing out of bounds, or after a free */
    uint64_t last_victim_size; /* of the buffer in that record */
    bool has_left_list;        /* it has rightly used memory that its twin's list lacked */
};

/* NULL when out of memory. */
struct cg_kernel_history *cg_kernel_history_of(struct cg_kernel *kernel);
void cg_coverage_count_launch(const struct cg_kernel_args *args);
void cg_coverage_note_opaque_pool(const char *description);
/* What the result points to is valid until the next call. */
struct cg_coverage cg_coverage_so_far(void);
