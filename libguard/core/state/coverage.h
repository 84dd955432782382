/* Counts launches, with and without access checks, for the summary. */
#pragma once

#include "libguard/core/state/launch_log.h"

/* What we remember of one kernel. */
struct cg_kernel_history {
    const struct cg_kernel *kernel;
    uint64_t launches, unchecked_launches;
    uint64_t last_overrun, last_late_write; /* when a record of such a write was last read, or 0 */
    uint64_t last_victim_size;              /* of the buffer in that record */
};

/* NULL when out of memory. */
struct cg_kernel_history *cg_kernel_history_of(struct cg_kernel *kernel);
void cg_coverage_count_launch(const struct cg_kernel_args *args);
void cg_coverage_note_opaque_pool(const char *description);
/* Valid until the next call. */
struct cg_coverage cg_coverage_so_far(void);
