/* What every part of the core shares. Functions of the core need its lock held unless their header says otherwise. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/options/options.h"
#include "libguard/report/report.h"

struct cg_core {
    const struct cg_driver *driver;
    struct cg_options options;
    uint64_t tick;                  /* orders everything that the program has asked for */
    uint64_t last_free;             /* tick */
    _Atomic unsigned open_captures; /* changed under the lock */
    unsigned pauses;
    uint64_t buffers_guarded, buffers_unguarded, degraded_contexts;
};

extern struct cg_core cg_core;

void cg_lock(void);
void cg_unlock(void);

static inline uint64_t cg_next_tick(void)
{
    return ++cg_core.tick;
}

/* Hands a finding to the report, unless checks are paused. */
cg_finding_handle cg_submit(const struct cg_finding *finding);
/* Whether an error has asked for the process to end. Needs no lock. */
bool cg_stop_is_due(void);
