#include "libguard/support/thread.h"

#include <signal.h>

/* This is a main thread's usual stack size. Under `ulimit -s unlimited` a new thread would get only 2 MiB. */
#define SMALLEST_STACK (8U << 20)

bool cg_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    size_t stack_size;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    if (pthread_attr_getstacksize(&attributes, &stack_size) == 0 && stack_size < SMALLEST_STACK)
        pthread_attr_setstacksize(&attributes, SMALLEST_STACK);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}
