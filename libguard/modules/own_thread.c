#include "libguard/modules/own_thread.h"

#include "libguard/support/thread.h"

bool cg_call_on_own_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    bool started = cg_thread_start(&thread, run, argument);
    if (started)
        pthread_join(thread, NULL);
    return started;
}
