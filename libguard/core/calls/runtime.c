#include "libguard/core/calls/runtime.h"

#include "libguard/core/calls/lifetime.h"
#include "libguard/core/calls/ordering.h"
#include "libguard/core/findings/fault.h"
#include "libguard/core/findings/records.h"
#include "libguard/core/findings/waits.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/streams.h"
#include "libguard/support/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define WATCH_PERIOD_NS 100000000

enum phase { WAITING, ACTIVE, OVER };

static _Atomic enum phase phase;
static CG_THREAD_LOCAL bool is_inside;
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_key; /* its destructor tells us when a thread with a per-thread default stream ends */
static bool has_thread_key, watcher_is_stopped;

bool cg_runtime_active(void)
{
    return phase == ACTIVE;
}

bool cg_runtime_is_over(void)
{
    return phase == OVER;
}

bool cg_runtime_is_waiting(void)
{
    return phase == WAITING && !is_inside;
}

const struct cg_options *cg_runtime_options(void)
{
    cg_runtime_load();
    return &cg_core.options;
}

bool cg_runtime_enter(void)
{
    if (is_inside || phase != ACTIVE)
        return false;
    is_inside = true;
    return true;
}

static int sum_up(int status)
{
    struct cg_coverage coverage = cg_coverage_so_far();
    phase = OVER;
    return cg_report_finish(&coverage, status);
}

static void stop(void)
{
    /* The lock is never released, so no other thread gets further. */
    cg_lock();
    int status = sum_up(0);
    if (ftrylockfile(stdout) == 0)
        (void)fflush(stdout);
    if (cg_core.options.abort_on_error)
        abort();
    _exit(status ? status : EXIT_FAILURE);
}

static void note_fatal_error(CUresult result)
{
    CG_LOCK_BLOCK();
    /* The call may have been about another context's stream or event, so each is asked. */
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        if (context->faulted || context->closing)
            continue;
        bool is_only = context == cg_contexts && !context->next;
        CG_IN_CONTEXT(context);
        CUresult own = is_only || !context->own->handle ? result : cg_core.driver->cuStreamQuery(context->own->handle);
        if (cg_is_fatal(own) && own != CUDA_ERROR_CONTEXT_IS_DESTROYED) {
            cg_context_expect(context, own, "a call");
            cg_records_read(context);
        }
    }
    cg_faults_report();
}

static void last_sweep(void)
{
    if (!cg_runtime_enter())
        return;
    cg_lock();
    cg_sync_all_fully(CG_TIMEOUT_AT_END_MS);
    /* The driver may be taken down from here on, and the records' memory with it. */
    watcher_is_stopped = true;
    cg_unlock();
    cg_runtime_leave(CUDA_SUCCESS);
}

/* This thread reads the records, so that they are printed even if the program never waits for the device again. */
static void *watch(void *unused)
{
    for (bool goes_on = true; goes_on;) {
        nanosleep(&(struct timespec){0, WATCH_PERIOD_NS}, NULL);
        if (!cg_runtime_enter())
            break;
        cg_lock();
        goes_on = !watcher_is_stopped;
        for (struct cg_context *context = cg_contexts; goes_on && context; context = context->next)
            cg_records_read(context);
        cg_unlock();
        cg_runtime_leave(CUDA_SUCCESS);
    }
    return unused;
}

/* `key` is NULL for the first of the two calls. */
static void thread_is_ending(void *key)
{
    if (cg_runtime_enter()) {
        cg_thread_streams_ending(!key);
        cg_runtime_leave(CUDA_SUCCESS);
    }
}

/* glibc's function behind C++ thread_local destructors, which run before those of pthread keys. */
extern int at_thread_exit(void (*function)(void *), void *argument, void *library) __asm__("__cxa_thread_atexit_impl");

/* Exit handlers run in reverse order, so one that is set after a context exists runs before the driver's own. */
static void after_first_context(void)
{
    (void)atexit(last_sweep);
    has_thread_key = pthread_key_create(&thread_key, thread_is_ending) == 0;
    pthread_t thread;
    if (cg_thread_start(&thread, watch, NULL)) {
        pthread_setname_np(thread, "cudaguard");
        pthread_detach(thread);
    }
}

void cg_runtime_leave(CUresult result)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (cg_core.has_had_context)
        pthread_once(&once, after_first_context);
    if (cg_thread_number && has_thread_key && !pthread_getspecific(thread_key)) {
        pthread_setspecific(thread_key, &thread_key);
        at_thread_exit(thread_is_ending, NULL, &thread_key);
    }
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_DEINITIALIZED && cg_is_fatal(result))
        note_fatal_error(result);
    if (cg_thread_met_fault) {
        CG_LOCK_BLOCK();
        cg_faults_report();
    }
    if (cg_core.stop_is_due)
        stop();
    is_inside = false;
}

/* Registered before anything of the program's, so it runs after all of its exit handlers and destructors. */
static void at_very_end(int status, void *unused)
{
    (void)unused;
    if (phase == OVER)
        return;
    /* A signal handler may exit while this thread holds the lock. */
    bool takes_lock = !is_inside;
    is_inside = true;
    if (takes_lock)
        cg_lock();
    if (takes_lock)
        cg_report_leaks();
    int wanted = sum_up(status);
    if (takes_lock)
        cg_unlock();
    /* glibc lets a handler exit again: it runs the remaining handlers, flushes stdio, and uses the new status. */
    if (wanted != status)
        exit(wanted); // NOLINT(concurrency-mt-unsafe,cert-env32-c)
}

/* A child still reports, and still runs the hooks on NVRTC and nvJitLink, so it needs these two locks to be free. */
static void before_fork(void)
{
    cg_modules_lock();
    cg_report_before_fork();
}

static void after_fork_in_parent(void)
{
    cg_report_after_fork(false);
    cg_modules_unlock();
}

/* CUDA doesn't work in the child of a process that has used it, so there the core's state is never touched again. */
static void after_fork_in_child(void)
{
    if (cg_core.driver)
        phase = OVER;
    cg_report_after_fork(true);
    cg_modules_unlock();
}

static void load(void)
{
    int saved_errno = errno;
    struct cg_text error = {0};
    if (!cg_options_parse(&cg_core.options, secure_getenv("CUDAGUARD_OPTIONS"), &error) ||
        !cg_report_configure(&cg_core.options, &error)) {
        (void)fprintf(stderr, "cudaguard: %s\n", error.length ? error.data : "out of memory");
        _exit(CG_USAGE_EXIT_STATUS);
    }
    on_exit(at_very_end, NULL);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    errno = saved_errno;
}

void cg_runtime_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

bool cg_runtime_start(const struct cg_driver *driver)
{
    cg_runtime_load();
    is_inside = true;
    pthread_mutex_lock(&start_lock);
    bool is_first = phase == WAITING;
    if (is_first) {
        cg_core.driver = driver;
        cg_stack_init();
        cg_report_start();
        cg_modules_init(driver, &cg_core.options);
        phase = ACTIVE;
    }
    pthread_mutex_unlock(&start_lock);
    is_inside = false;
    return is_first;
}
