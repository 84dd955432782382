/*
 * What every part of the core shares: the driver, the options, the clock and the one lock. The functions that the shim
 * calls, in heap/ and calls/, take the lock. All others expect it to be held, and say so if they unlock and relock.
 */
#pragma once

#include "libguard/core/state/tick.h"
#include "libguard/driver/driver.h"
#include "libguard/options/options.h"
#include "libguard/report/report.h"

struct cg_core {
    const struct cg_driver *driver;
    struct cg_options options;
    cg_tick tick;      /* the latest one taken */
    cg_tick last_free; /* of a buffer that we allocated or a graph has, or such a buffer's first piece; lets graphs skip
                          checks */
    unsigned pauses;   /* findings are dropped while this isn't 0 */
    bool has_unpadded_pieces; /* only then can one piece end where the next starts */
    uint64_t buffers_guarded, buffers_unguarded, buffers_not_filled, degraded_contexts;
    /* These change under the lock, and are also read without it. */
    _Atomic unsigned open_captures;
    _Atomic bool has_had_context, has_captured_twin, stop_is_due;
};

extern struct cg_core cg_core;
extern CG_THREAD_LOCAL bool cg_lock_is_held;

void cg_lock(void);
void cg_unlock(void);
void cg_unlock_at_block_end(const bool *unused);
/* Takes the lock, and releases it when the enclosing block is left. */
#define CG_LOCK_BLOCK() \
    __attribute__((cleanup(cg_unlock_at_block_end), unused)) const bool is_locked = (cg_lock(), true)

/* A broken invariant is our bug, and no reason to end the user's program: it is printed once, and fails our tests. */
#define CG_ASSERT(condition) ((condition) ? (void)0 : cg_assertion_failed(__func__, #condition))
__attribute__((cold)) void cg_assertion_failed(const char *function, const char *condition);

static inline cg_tick cg_next_tick(void)
{
    CG_ASSERT(cg_lock_is_held);
    return ++cg_core.tick;
}

/* Hands a finding to the report, unless checks are paused. Sets `stop_is_due` if the options want the process to end.
 */
cg_finding_handle cg_submit(const struct cg_finding *finding);
