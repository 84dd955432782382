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
#include "libguard/report/status_file.h"
#include "libguard/support/task_slot.h"
#include "libguard/support/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define WATCH_PERIOD_MS 100
/* The watcher may be stuck behind a lock that the ending thread held when a signal came. */
#define TIMEOUT_FOR_WATCHER_MS (2 * CG_TIMEOUT_AT_END_MS)

enum phase { WAITING, ACTIVE, OVER };

static _Atomic enum phase phase;
static CG_THREAD_LOCAL bool is_inside;
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_key; /* its destructor tells us when a thread with a per-thread default stream ends */
static bool has_thread_key;
static struct cg_task_slot watcher;
static pid_t process;
static atomic_bool last_sweep_is_owed, is_ending_suddenly;
static CG_THREAD_LOCAL bool is_the_ending_thread;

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
    coverage.last_checks_skipped = last_sweep_is_owed && coverage.launches;
    phase = OVER;
    return cg_report_finish(&coverage, status);
}

static void stop(void)
{
    /* The lock is never released, so no other thread gets further. */
    cg_lock();
    last_sweep_is_owed = false;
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

/* After this the driver may be taken down, and the records' memory with it. */
static void sweep_for_the_last_time(void)
{
    if (last_sweep_is_owed)
        cg_sync_all_fully(CG_TIMEOUT_AT_END_MS);
    last_sweep_is_owed = false;
}

/* Bare, the process would be gone by now, so no other thread may end it with a status of its own. */
static void yield_to_sudden_end(void)
{
    while (is_ending_suddenly && !is_the_ending_thread && !cg_lock_is_held && phase == ACTIVE)
        pause();
}

static void last_sweep(void)
{
    yield_to_sudden_end();
    if (cg_runtime_enter()) {
        cg_lock();
        sweep_for_the_last_time();
        cg_unlock();
        cg_runtime_leave(CUDA_SUCCESS);
    } else if (phase == ACTIVE && !cg_lock_is_held) {
        /* A signal handler has called exit while this thread was in a hook, most likely waiting for the device. */
        cg_task_slot_run(&watcher, sweep_for_the_last_time, TIMEOUT_FOR_WATCHER_MS);
    }
}

/* This thread reads the records, so that they are printed even if the program never waits for the device again. It also
 * does the last work for a thread that may be in a signal handler. */
static void *watch(void *unused)
{
    for (cg_task *task; task = cg_task_slot_wait(&watcher, WATCH_PERIOD_MS), cg_runtime_enter();) {
        cg_lock();
        for (struct cg_context *context = cg_contexts; last_sweep_is_owed && context; context = context->next)
            cg_records_read(context);
        if (task)
            task();
        cg_unlock();
        cg_runtime_leave(CUDA_SUCCESS);
        if (task)
            watcher.task = NULL;
    }
    watcher.is_open = false;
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
    last_sweep_is_owed = true;
    (void)atexit(last_sweep);
    has_thread_key = pthread_key_create(&thread_key, thread_is_ending) == 0;
    pthread_t thread;
    cg_task_slot_open(&watcher);
    if (cg_thread_start(&thread, watch, NULL)) {
        pthread_setname_np(thread, "cudaguard");
        pthread_detach(thread);
    } else {
        watcher.is_open = false;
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

static void sum_up_at_once(void)
{
    cg_faults_report();
    sum_up(0);
}

static void sweep_and_sum_up(void)
{
    sweep_for_the_last_time();
    sum_up_at_once();
}

/* For a thread that a signal may have interrupted in our code or in malloc. Returns the status to exit with. */
static int end_on_watcher(cg_task *task, int status)
{
    bool is_done = !cg_lock_is_held && cg_task_slot_run(&watcher, task, TIMEOUT_FOR_WATCHER_MS);
    phase = OVER;
    return is_done ? cg_report_finish(NULL, status) : cg_report_abandon(status);
}

void cg_runtime_end_suddenly(int status)
{
    /* The child of a vfork shares our memory, but the run isn't its to end. */
    if (phase != ACTIVE || getpid() != process || is_the_ending_thread)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (atomic_exchange(&is_ending_suddenly, true))
        yield_to_sudden_end();
    is_the_ending_thread = true;
    /* A program that fails may be escaping from a kernel that hangs, so then the device isn't waited for. */
    if (cg_core.has_had_context)
        end_on_watcher(status ? sum_up_at_once : sweep_and_sum_up, status);
    else
        cg_status_tell(CG_STATUS_DONE);
}

static void at_quick_end(void)
{
    cg_runtime_end_suddenly(EXIT_SUCCESS);
}

/* Registered before anything of the program's, so it runs after all of its exit handlers and destructors. */
static void at_very_end(int status, void *unused)
{
    (void)unused;
    if (phase == OVER)
        return;
    int wanted;
    if (is_inside) {
        wanted = end_on_watcher(sum_up_at_once, status);
    } else {
        is_inside = true;
        CG_LOCK_BLOCK();
        cg_report_leaks();
        wanted = sum_up(status);
    }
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
    (void)at_quick_exit(at_quick_end);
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
        process = getpid();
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
