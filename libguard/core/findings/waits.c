#include "libguard/core/findings/waits.h"

#include "libguard/core/findings/fault.h"
#include "libguard/core/findings/pinned_guards.h"
#include "libguard/core/findings/progress.h"
#include "libguard/core/findings/records.h"
#include "libguard/core/findings/symbol_copies.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/mirror/sweep.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/streams.h"

#include <time.h>

#define NS_PER_MS 1000000U
/* A kernel that fills the device and waits for the host would block our sweep for ever, so we wait only briefly. */
#define TIMEOUT_WHEN_BUSY_MS 2U
#define TIMEOUT_WHEN_IDLE_MS 10000U
/* A sweep costs about as much as a launch, which a program that waits after each tiny kernel would feel. */
#define ROUTINE_INTERVAL_NS 1000000U
#define ROUTINE_BURST 64U

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

/* Polls, since a wait inside the driver can't be given up. */
static bool finishes_by(struct cg_stream *stream, uint64_t deadline_ns)
{
    struct cg_context *context = stream->context;
    CUstream handle = stream->handle;
    CG_ON_STREAM(stream);
    cg_unlock();
    CUresult result;
    uint64_t began = now_ns(), now;
    while ((result = cg_core.driver->cuStreamQuery(handle)) == CUDA_ERROR_NOT_READY && (now = now_ns()) < deadline_ns)
        if (now - began > NS_PER_MS)
            nanosleep(&(struct timespec){0, NS_PER_MS / 10}, NULL);
    cg_lock();
    if (cg_is_fatal(result))
        cg_context_expect(context, result, "waiting for the device");
    return result == CUDA_SUCCESS && !context->closed;
}

static bool finishes_our_work(struct cg_context *context)
{
    bool is_busy = cg_context_may_run_kernels(context);
    uint64_t timeout = !is_busy                               ? TIMEOUT_WHEN_IDLE_MS
                       : context->waits.own_stream_is_blocked ? 0
                                                              : TIMEOUT_WHEN_BUSY_MS;
    context->waits.own_stream_is_blocked = !finishes_by(context->own, now_ns() + timeout * NS_PER_MS);
    context->waits.sweep_is_under_way &= context->waits.own_stream_is_blocked;
    return !context->waits.own_stream_is_blocked;
}

static void note_sweeps_read(struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        cg_stream_note_sweeps_read(*stream);
}

/* A sweep on our own stream covers the work that the host has seen end. */
static void note_own_sweep(struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        cg_stream_note_sweep_queued(*stream, (*stream)->progress.done);
}

static void sweep_and_wait(struct cg_context *context)
{
    do {
        cg_sweep(context->own, 0);
        note_own_sweep(context);
        if (!finishes_our_work(context))
            return;
        cg_records_read(context);
    } while (cg_sweep_was_cut_short(context));
    note_sweeps_read(context);
}

bool cg_stream_is_idle_now(const struct cg_stream *stream)
{
    CG_ON_STREAM(stream);
    return cg_core.driver->cuStreamQuery(stream->handle) == CUDA_SUCCESS;
}

static bool takes_routine_turn(struct cg_context *context)
{
    uint64_t now = now_ns(), *next = &context->waits.next_routine_ns;
    if (now < *next)
        return false;
    *next = cg_max(*next, now - cg_min(now, ROUTINE_BURST * ROUTINE_INTERVAL_NS)) + ROUTINE_INTERVAL_NS;
    return true;
}

/* After an unchecked kernel the sweep is the only detector, so the program's call waits for it. Checked kernels have
 * reported their own bad writes, so after those the sweep runs beside whatever the program does next. */
void cg_sweep_if_due(struct cg_context *context, bool is_device_idle)
{
    bool was_cut_short = cg_sweep_was_cut_short(context), is_urgent = was_cut_short, is_due = was_cut_short;
    CG_VECTOR_EACH (stream, &context->streams) {
        is_due |= cg_min((*stream)->progress.done, (*stream)->progress.last_kernel) >
                  (*stream)->progress.sweep_queued_through;
        is_urgent |= cg_min((*stream)->progress.done, (*stream)->progress.last_unchecked_kernel) >
                     (*stream)->progress.sweep_queued_through;
    }
    if (is_device_idle)
        context->waits.own_stream_is_blocked = context->waits.sweep_is_under_way = false;
    /* A program that waits only for streams never shows us that a routine sweep has ended. */
    if (!is_due && context->waits.sweep_is_under_way && cg_context_works(context) &&
        cg_stream_is_idle_now(context->own)) {
        context->waits.sweep_is_under_way = false;
        cg_records_read(context);
        was_cut_short = cg_sweep_was_cut_short(context);
    }
    if (!was_cut_short && !context->waits.own_stream_is_blocked && !context->waits.sweep_is_under_way)
        note_sweeps_read(context);
    if (!is_due || cg_core.options.verify == CG_VERIFY_EXIT || !cg_context_works(context))
        return;
    if (is_urgent) {
        sweep_and_wait(context);
    } else if (takes_routine_turn(context) &&
               (!context->waits.sweep_is_under_way || cg_stream_is_idle_now(context->own))) {
        cg_sweep_routinely(context);
        note_own_sweep(context);
        context->waits.sweep_is_under_way = true;
    }
}

/* If one stream has all the kernels, the sweep is queued behind them there, and the program's wait covers it too. */
static void queue_sweep_before_wait(struct cg_context *context, const struct cg_stream *awaited)
{
    struct cg_stream *only = NULL;
    CG_VECTOR_EACH (stream, &context->streams) {
        if ((*stream)->progress.last_kernel <=
            cg_min((*stream)->progress.sweep_queued_through, (*stream)->progress.done))
            continue;
        if (only)
            return;
        only = *stream;
    }
    if (!only || (awaited && only != awaited) ||
        only->progress.last_unchecked_kernel <= only->progress.sweep_queued_through)
        return;
    /* On a blocking stream it would also follow whatever the legacy stream was given since. */
    bool would_wait = awaited && only->blocking &&
                      only->legacy->progress.last_work > cg_max(only->progress.last_work, only->legacy->progress.done);
    if (!would_wait && cg_stream_takes_work(only)) {
        cg_sweep(only, 0);
        cg_stream_note_sweep_queued(only, cg_core.tick);
    }
}

struct cg_sync cg_wait_begin(struct cg_context *context, struct cg_stream *stream)
{
    if (cg_context_works(context)) {
        if (stream)
            cg_stream_hand_over_pieces(stream);
        else
            CG_VECTOR_EACH (each, &context->streams)
                cg_stream_hand_over_pieces(*each);
        if (!stream && (cg_context_may_run_kernels(context) || !cg_backlog_can_wait_for_launch(context)))
            cg_backlog_flush_all(context);
        else if (stream && stream->backlog.owes_check)
            cg_backlog_flush(stream);
        if (cg_core.options.verify != CG_VERIFY_EXIT)
            queue_sweep_before_wait(context, stream);
    }
    return (struct cg_sync){context, stream, cg_core.tick, false};
}

void cg_wait_end(struct cg_sync sync, bool is_idle)
{
    struct cg_context *context = sync.context;
    if (context->closed)
        return;
    cg_symbol_lookups_end(NULL, 0);
    cg_records_read(context);
    if (!is_idle)
        return;
    if (sync.stream)
        cg_progress_stream_reached(sync.stream, sync.tick);
    CG_VECTOR_EACH (stream, &context->streams) {
        if (!sync.stream)
            cg_progress_advance(*stream, sync.tick);
        else if (sync.is_green_context && cg_stream_is_within(*stream, sync.stream))
            cg_progress_stream_reached(*stream, sync.tick);
    }
    cg_sweep_if_due(context, !sync.stream);
    if (!sync.stream && !context->closed)
        cg_streams_recycle_idle(context);
}

static bool all_is_quiet(void)
{
    for (const struct cg_context *context = cg_contexts; context; context = context->next)
        if (cg_context_is_busy(context))
            return false;
    return !cg_core.open_captures;
}

/* The device has none of the program's work, so this wait is short. Keeping the lock stops a capture from starting,
 * which cuCtxSynchronize would invalidate. */
static CUresult wait_briefly(struct cg_context *context)
{
    struct cg_context_scope scope = cg_context_enter_as_program(context);
    CUresult result = cg_core.driver->cuCtxSynchronize();
    cg_context_leave(&scope);
    cg_wait_end((struct cg_sync){context, NULL, cg_core.tick, false}, result == CUDA_SUCCESS);
    return result;
}

CUresult cg_wait_as_free(struct cg_context *context)
{
    const struct cg_driver *driver = cg_core.driver;
    /* If cuCtxSynchronize fails, a real free shows what the program's own would have returned. */
    if (all_is_quiet() && wait_briefly(context) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    /* Most frees follow no kernel, and then need nothing of the device. */
    struct cg_sync sync = cg_context_may_run_kernels(context) ? cg_wait_begin(context, NULL)
                                                              : (struct cg_sync){context, NULL, cg_core.tick, false};
    bool is_capturing = cg_core.open_captures;
    struct cg_context_scope scope = cg_context_enter_as_program(context);
    cg_unlock();
    /* Freeing a dummy allocation waits as the program's free would. Unlike cuCtxSynchronize, it leaves relaxed
     * captures valid. */
    CUdeviceptr token;
    CUresult result = driver->cuMemAlloc(&token, 1);
    if (result == CUDA_SUCCESS)
        result = driver->cuMemFree(token);
    else if (!is_capturing)
        result = driver->cuCtxSynchronize();
    else if (result == CUDA_ERROR_OUT_OF_MEMORY)
        result = CUDA_SUCCESS;
    cg_lock();
    cg_context_leave(&scope);
    cg_wait_end(sync, result == CUDA_SUCCESS);
    return result;
}

void cg_sync_fully(struct cg_context *context, uint64_t timeout_ms)
{
    uint64_t deadline = timeout_ms == UINT64_MAX ? UINT64_MAX : now_ns() + timeout_ms * NS_PER_MS;
    bool is_idle = true;
    cg_symbol_lookups_end(NULL, 0);
    if (cg_context_works(context))
        cg_backlog_flush_all(context);
    for (size_t index = 0; index < context->streams.count && !context->faulted; index++) {
        struct cg_stream *stream = context->streams.items[index];
        if (cg_stream_is_busy(stream) && cg_stream_takes_work(stream))
            is_idle &= finishes_by(stream, deadline);
    }
    if (context->closed)
        return;
    /* Destroyed streams and other threads' default streams can't be queried, so this waits for the whole context. */
    if (is_idle && !context->faulted && !cg_core.open_captures && context->last_kernel) {
        CUresult result = cg_wait_as_free(context);
        if (cg_is_fatal(result))
            cg_context_expect(context, result, "waiting for the device");
    }
    if (cg_context_works(context) && context->last_kernel) {
        cg_records_read(context);
        sweep_and_wait(context);
        do
            cg_sweep_quarantine(context);
        while (cg_context_works(context) && finishes_our_work(context) &&
               (cg_records_read(context), cg_sweep_was_cut_short(context)));
    }
    cg_records_read(context);
    cg_pinned_guards_check(context);
    cg_faults_report();
}

void cg_sync_all_fully(uint64_t timeout_ms)
{
    /* Contexts are never freed, so the walk survives one that closes while the lock is released. */
    for (struct cg_context *context = cg_contexts; context; context = context->next)
        if (!context->closed && !context->closing)
            cg_sync_fully(context, timeout_ms);
}
