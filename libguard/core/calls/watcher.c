#include "libguard/core/calls/watcher.h"

#include "libguard/core/calls/runtime.h"
#include "libguard/core/findings/records.h"
#include "libguard/core/state/core.h"
#include "libguard/support/thread.h"

#include <time.h>

#define PERIOD_NS 100000000

static bool is_started, is_stopped;

static void *watch(void *unused)
{
    for (bool goes_on = true; goes_on;) {
        nanosleep(&(struct timespec){0, PERIOD_NS}, NULL);
        if (!cg_runtime_enter())
            break;
        cg_lock();
        goes_on = !is_stopped;
        for (struct cg_context *context = cg_contexts; goes_on && context; context = context->next)
            cg_records_read(context);
        cg_unlock();
        cg_runtime_leave(CUDA_SUCCESS);
    }
    return unused;
}

void cg_watcher_start(void)
{
    if (is_started)
        return;
    is_started = true;
    cg_runtime_arm_last_sweep();
    pthread_t thread;
    if (cg_thread_start(&thread, watch, NULL)) {
        pthread_setname_np(thread, "cudaguard");
        pthread_detach(thread);
    }
}

void cg_watcher_stop(void)
{
    is_stopped = true;
}
