#include "libguard/modules/slow_notice.h"

#include "libguard/modules/environment.h"
#include "libguard/report/report.h"
#include "libguard/support/thread.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#define TIMEOUT_SECONDS 2

static void *watch(void *argument)
{
    struct cg_slow_notice *notice = argument;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += TIMEOUT_SECONDS;
    if (TEMP_FAILURE_RETRY(sem_timedwait(&notice->done, &deadline)) == 0)
        return NULL;
    const char *folder = cg_modules_options->cache_dir;
    cg_notice(1, "adding access checks to %s (%zu KiB of PTX). %s kernel_name=GLOB limits the work.", notice->what,
              (notice->ptx_size + 1023) / 1024,
              folder && !folder[0] ? "The cache is off;" : "Later runs use the cache;");
    return NULL;
}

void cg_slow_notice_start(struct cg_slow_notice *notice, const char *what, size_t ptx_size)
{
    *notice = (struct cg_slow_notice){.what = what, .ptx_size = ptx_size};
    sem_init(&notice->done, 0, 0);
    notice->running = cg_thread_start(&notice->thread, watch, notice);
}

void cg_slow_notice_stop(struct cg_slow_notice *notice)
{
    sem_post(&notice->done);
    if (notice->running)
        pthread_join(notice->thread, NULL);
    sem_destroy(&notice->done);
}
