/* Lets a signal handler, which can do little by itself, have a task run by a thread of ours. */
#pragma once

#include <semaphore.h>
#include <stdbool.h>

typedef void cg_task(void);

/* All zeros is closed. */
struct cg_task_slot {
    sem_t bell;
    _Atomic bool is_open;
    cg_task *_Atomic task; /* NULL once it has been run */
};

void cg_task_slot_open(struct cg_task_slot *slot);
/* For the serving thread: waits for a task, and returns NULL if none came. It clears `task` when it has run one, and
 * `is_open` when it ends. */
cg_task *cg_task_slot_wait(struct cg_task_slot *slot, unsigned timeout_ms);
/* Posts a task and waits for its end. False if the slot is closed or taken, or time ran out. */
bool cg_task_slot_run(struct cg_task_slot *slot, cg_task *task, unsigned timeout_ms);
