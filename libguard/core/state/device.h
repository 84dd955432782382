/* What the contexts of one GPU share: the memory that we hold back there, and its primary context. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/driver/driver.h"
#include "libguard/support/map.h"

#define CG_MAX_DEVICES 64

/* The physical memory of a freed fence, kept for the next one. */
struct cg_spare_pages {
    uint64_t handle, size;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there are few, so members are grouped by purpose
struct cg_device {
    uint64_t memory;                   /* in all; 0 until it is first needed */
    uint64_t overhead, overhead_limit; /* memory spent on padding */
    bool has_reported_free_memory;     /* the program has called cuMemGetInfo */

    struct cg_freed_list quarantine;         /* freed by cuMemFree, which waits for the device */
    struct cg_freed_list ordered_quarantine; /* freed in stream order */
    bool has_pools;

    struct cg_map spare_fences; /* by mapped size: a list of fences that were freed in stream order */
    struct cg_freed_list unmapped_fences;
    CG_VECTOR(struct cg_spare_pages) spare_pages;
    uint64_t spare_page_bytes, page_size;
    uint64_t peers; /* a bit for each device that may reach this one's memory */

    unsigned primary_retains;
    CUcontext primary;
};

extern struct cg_device cg_devices[CG_MAX_DEVICES];

static inline struct cg_device *cg_device_of(int ordinal)
{
    return &cg_devices[(unsigned)ordinal % CG_MAX_DEVICES];
}
