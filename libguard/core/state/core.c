#include "libguard/core/state/core.h"

#include "libguard/core/state/device.h"

#include <pthread.h>
#include <stdatomic.h>

struct cg_core cg_core;
struct cg_device cg_devices[CG_MAX_DEVICES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool stop_is_due;

void cg_lock(void)
{
    pthread_mutex_lock(&lock);
}

void cg_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

cg_finding_handle cg_submit(const struct cg_finding *finding)
{
    if (cg_core.pauses || stop_is_due)
        return 0;
    cg_finding_handle handle = cg_report_finding(finding);
    stop_is_due = cg_report_wants_stop();
    return handle;
}

bool cg_stop_is_due(void)
{
    return atomic_load_explicit(&stop_is_due, memory_order_relaxed);
}
