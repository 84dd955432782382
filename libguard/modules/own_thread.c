#include "libguard/modules/own_thread.h"

#include "libguard/support/thread.h"

bool cg_call_on_own_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (!cg_thread_start(&thread, run, argument))
        return false;
    /* `argument` is usually on this thread's stack, which a cancellation would free. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    return true;
}
