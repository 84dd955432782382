/*
 * Runs queued work. A thread that waits runs what it waits for, and nothing else; the rest is left to each stream's
 * worker, which starts after a delay. So work that lacks a dependency is all but sure to run out of order.
 */
#include "tests/standin/driver/streams.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define DEFAULT_DELAY_US 2000
#define POLL_US 100

struct queued {
    struct work work;
    CG_VECTOR(struct mark) after;
    struct queued *next;
};

static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static _Thread_local bool is_worker;

static void run_host_function(const struct work *work)
{
    in_host_function = true;
    if (work->host.function)
        work->host.function(work->host.data);
    else
        work->host.callback(work->host.stream, CUDA_SUCCESS, work->host.data);
    in_host_function = false;
}

static bool value_has_come(const struct work *work)
{
    void *place = host_view(work->word.address);
    bool wide = work->word.size == sizeof(uint64_t);
    uint64_t seen = wide ? atomic_load((_Atomic uint64_t *)place) : atomic_load((_Atomic uint32_t *)place);
    uint64_t ahead = seen - work->word.value;
    switch (work->word.comparison) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (wide ? (int64_t)ahead : (int32_t)ahead) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return ahead == 0;
    default:
        return seen & work->word.value;
    }
}

static CUresult run_word(const struct work *work)
{
    if (!devices_can_touch(ALL_DEVICES, work->word.address))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (work->kind == WORK_WAIT_VALUE) {
        while (!value_has_come(work))
            usleep(POLL_US);
    } else if (work->word.size == sizeof(uint64_t)) {
        atomic_store((_Atomic uint64_t *)host_view(work->word.address), work->word.value);
    } else {
        atomic_store((_Atomic uint32_t *)host_view(work->word.address), (uint32_t)work->word.value);
    }
    return CUDA_SUCCESS;
}

static CUresult run_work(const struct work *work, unsigned devices)
{
    switch (work->kind) {
    case WORK_KERNEL:
        return run_kernel(work, devices);
    case WORK_COPY:
        return run_copy(work);
    case WORK_FILL:
        return run_fill(&work->fill);
    case WORK_WRITE_VALUE:
    case WORK_WAIT_VALUE:
        return run_word(work);
    case WORK_HOST_FUNCTION:
        run_host_function(work);
        break;
    case WORK_ALLOCATE:
    case WORK_FREE:
        pages_allow(work->memory.address, work->memory.size,
                    work->kind == WORK_ALLOCATE ? 1U << work->memory.device : 0);
        break;
    default:
        break;
    }
    return CUDA_SUCCESS;
}

static void run_first(CUstream stream)
{
    struct queued *item = stream->first;
    CUcontext context = stream->context;
    if (context->fault == CUDA_SUCCESS) {
        unsigned devices = context->peers | 1U << context->device;
        stream->running = true;
        pthread_mutex_unlock(&driver_lock);
        CUresult fault = run_work(&item->work, devices);
        pthread_mutex_lock(&driver_lock);
        stream->running = false;
        if (context->fault == CUDA_SUCCESS)
            context->fault = fault;
    }
    stream->first = item->next;
    stream->done++;
    free(item->work.bytes);
    cg_vector_free(&item->after);
    free(item);
    pthread_cond_broadcast(&progress);
}

bool mark_reached(struct mark mark)
{
    return !mark.stream || mark.stream->done >= mark.sequence;
}

static bool may_run_first(CUstream stream)
{
    enum work_kind kind = stream->first->work.kind;
    /* A host function on the caller's thread would find itself inside cudaguard's hook. */
    return !stream->running && (kind != WORK_HOLD || !stream->held) && (kind != WORK_HOST_FUNCTION || is_worker);
}

void mark_wait(struct mark mark)
{
    while (!mark_reached(mark)) {
        struct queued *item = mark.stream->first;
        if (item->after.count > 0 && mark_reached(item->after.items[item->after.count - 1]))
            item->after.count--;
        else if (item->after.count > 0)
            mark_wait(item->after.items[item->after.count - 1]);
        else if (may_run_first(mark.stream))
            run_first(mark.stream);
        else
            pthread_cond_wait(&progress, &driver_lock);
    }
}

static struct mark end_of(CUstream stream)
{
    return (struct mark){stream, stream->submitted};
}

static void *work_on(void *argument)
{
    CUstream stream = argument;
    useconds_t delay = (useconds_t)setting("STANDIN_DELAY_US", DEFAULT_DELAY_US);
    is_worker = true;
    pthread_mutex_lock(&driver_lock);
    while (stream->first || !stream->destroyed) {
        if (!stream->first) {
            pthread_cond_wait(&stream->wake, &driver_lock);
            continue;
        }
        struct mark due = end_of(stream);
        pthread_mutex_unlock(&driver_lock);
        usleep(delay);
        pthread_mutex_lock(&driver_lock);
        mark_wait(due);
    }
    pthread_mutex_unlock(&driver_lock);
    return NULL;
}

static void wake_worker(CUstream stream)
{
    if (!stream->has_worker) {
        pthread_t worker = 0;
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        MUST(pthread_create(&worker, NULL, work_on, stream) == 0);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        pthread_detach(worker);
        stream->has_worker = true;
    }
    pthread_cond_signal(&stream->wake);
}

static void follow(struct queued *item, struct mark mark)
{
    if (!mark_reached(mark))
        MUST(cg_vector_push(&item->after, mark));
}

struct mark stream_enqueue(CUstream stream, struct work work, struct mark after)
{
    CUcontext context = stream->context;
    struct queued *item = new_bytes(sizeof *item);
    item->work = work;
    follow(item, after);
    if (stream == context->legacy) {
        CG_VECTOR_EACH (other, &context->streams)
            if (*other != stream && !((*other)->flags & CU_STREAM_NON_BLOCKING))
                follow(item, end_of(*other));
    } else if (!(stream->flags & CU_STREAM_NON_BLOCKING)) {
        follow(item, end_of(context->legacy));
    }
    *(stream->first ? &stream->last->next : &stream->first) = item;
    stream->last = item;
    stream->submitted++;
    wake_worker(stream);
    return end_of(stream);
}

CUresult stream_submit(CUstream stream, struct work work)
{
    CUresult result = stream->capture ? capture_add(stream, work) : capture_refuse_legacy_use(stream);
    if (result != CUDA_SUCCESS)
        free(work.bytes);
    else if (!stream->capture)
        stream_enqueue(stream, work, (struct mark){0});
    return result;
}

CUresult stream_wait(CUstream stream)
{
    if (stream == stream->context->legacy)
        stream_enqueue(stream, (struct work){0}, (struct mark){0});
    mark_wait(end_of(stream));
    pools_trim();
    return stream->context->fault;
}

CUresult context_wait(CUcontext context)
{
    struct queued all = {0};
    CG_VECTOR_EACH (stream, &context->streams)
        follow(&all, end_of(*stream));
    CG_VECTOR_EACH (mark, &all.after)
        mark_wait(*mark);
    cg_vector_free(&all.after);
    pools_trim();
    return context->fault;
}

void standin_hold(CUstream stream)
{
    pthread_mutex_lock(&driver_lock);
    per_thread_call = false;
    MUST(stream_resolve(&stream) == CUDA_SUCCESS);
    stream->held = true;
    stream_enqueue(stream, (struct work){.kind = WORK_HOLD}, (struct mark){0});
    pthread_mutex_unlock(&driver_lock);
}

void standin_release(CUstream stream)
{
    pthread_mutex_lock(&driver_lock);
    per_thread_call = false;
    /* A stream of its own can be released even after it was destroyed. */
    if ((uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD)
        MUST(stream_resolve(&stream) == CUDA_SUCCESS);
    stream->held = false;
    pthread_cond_broadcast(&progress);
    pthread_mutex_unlock(&driver_lock);
}
