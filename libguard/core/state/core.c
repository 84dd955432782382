#include "libguard/core/state/core.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

struct cg_core cg_core;
CG_THREAD_LOCAL bool cg_lock_is_held;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void cg_lock(void)
{
    pthread_mutex_lock(&lock);
    cg_lock_is_held = true;
}

void cg_unlock(void)
{
    CG_ASSERT(cg_lock_is_held);
    cg_lock_is_held = false;
    pthread_mutex_unlock(&lock);
}

void cg_unlock_at_block_end(const bool *unused)
{
    (void)unused;
    cg_unlock();
}

void cg_assertion_failed(const char *function, const char *condition)
{
    static atomic_bool has_failed;
    if (!atomic_exchange(&has_failed, true))
        dprintf(STDERR_FILENO, "cudaguard: internal error in %s, so findings may be wrong: expected %s\n", function,
                condition);
}

cg_finding_handle cg_submit(const struct cg_finding *finding)
{
    CG_ASSERT(cg_lock_is_held);
    if (cg_core.pauses || cg_core.stop_is_due)
        return 0;
    cg_finding_handle handle = cg_report_finding(finding);
    cg_core.stop_is_due = cg_report_wants_stop();
    return handle;
}
