/* Says what is going on while a module takes long to prepare, so that the wait isn't taken for a hang. */
#pragma once

#include "libguard/support/basics.h"

#include <pthread.h>
#include <semaphore.h>

struct cg_slow_notice {
    const char *what;
    size_t ptx_size;
    sem_t done;
    pthread_t thread;
    bool running;
};

void cg_slow_notice_start(struct cg_slow_notice *notice, const char *what, size_t ptx_size);
void cg_slow_notice_stop(struct cg_slow_notice *notice);
