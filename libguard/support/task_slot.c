#include "libguard/support/task_slot.h"

#include <stdatomic.h>
#include <time.h>

#define NS_PER_MS 1000000L
#define NS_PER_SECOND 1000000000L

void cg_task_slot_open(struct cg_task_slot *slot)
{
    slot->is_open = sem_init(&slot->bell, 0, 0) == 0;
}

cg_task *cg_task_slot_wait(struct cg_task_slot *slot, unsigned timeout_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long end_ns = now.tv_nsec + timeout_ms * NS_PER_MS;
    sem_timedwait(&slot->bell, &(struct timespec){now.tv_sec + end_ns / NS_PER_SECOND, end_ns % NS_PER_SECOND});
    return slot->task;
}

bool cg_task_slot_run(struct cg_task_slot *slot, cg_task *task, unsigned timeout_ms)
{
    cg_task *none = NULL;
    if (!slot->is_open || !atomic_compare_exchange_strong(&slot->task, &none, task))
        return false;
    sem_post(&slot->bell);
    for (unsigned waited_ms = 0; slot->task && slot->is_open && waited_ms < timeout_ms; waited_ms++)
        nanosleep(&(struct timespec){0, NS_PER_MS}, NULL);
    return !slot->task;
}
