#include "libguard/core/state/launch_log.h"

#include "libguard/core/state/streams.h"

/* The driver makes the host wait once a stream has about 1,000 launches queued, or 4,000 with CUDA_SCALE_LAUNCH_QUEUES.
 * So a launch has ended once its stream has taken this many more. */
#define LOG_LENGTH 4096U
#define FORGOTTEN_BITS 10U
#define LAUNCHES_PER_QUERY 256U

static struct cg_launch launches[LOG_LENGTH];
static uint64_t added;
/* Those that other streams' launches have pushed out of the ring while they may still be running, oldest first. */
static CG_VECTOR(struct cg_launch) lagging;
/* By a hash of the kernel or graph. */
static struct cg_launch forgotten[1U << FORGOTTEN_BITS];

void cg_graph_kernels_release(struct cg_graph_kernels *kernels)
{
    if (!kernels || --kernels->references)
        return;
    cg_vector_free(&kernels->all);
    free(kernels);
}

static bool may_be_queued(const struct cg_launch *launch)
{
    const struct cg_stream *stream = launch->stream;
    return launch->tick > stream->progress.done && stream->progress.kernel_count - launch->number < LOG_LENGTH;
}

/* A later sweep may find damage that the launch did, so its kernel is remembered until then. Takes over its graph. */
static void forget(const struct cg_launch *launch)
{
    if (launch->tick <= launch->stream->progress.sweep_read_through) {
        cg_graph_kernels_release(launch->graph);
        return;
    }
    const void *key = launch->graph ? (const void *)launch->graph : launch->args.kernel;
    struct cg_launch *entry = &forgotten[cg_mix((uintptr_t)key) >> (64 - FORGOTTEN_BITS)];
    bool is_same = entry->tick && entry->graph == launch->graph && (launch->graph || entry->args.kernel == key) &&
                   entry->tick > entry->stream->progress.sweep_read_through;
    cg_tick first = is_same ? entry->first_tick : launch->tick;
    cg_graph_kernels_release(entry->graph);
    *entry = *launch;
    entry->first_tick = first;
}

static void drop_finished(void)
{
    size_t kept = 0;
    CG_VECTOR_EACH (launch, &lagging) {
        if (may_be_queued(launch))
            lagging.items[kept++] = *launch;
        else
            forget(launch);
    }
    lagging.count = kept;
}

static void push_out(const struct cg_launch *launch)
{
    if (may_be_queued(launch) && lagging.count == lagging.capacity) {
        drop_finished();
        (void)cg_vector_reserve(&lagging, lagging.count);
    }
    if (!may_be_queued(launch) || !cg_vector_push(&lagging, *launch))
        forget(launch);
}

bool cg_launch_log_wants_query(void)
{
    if (added % LAUNCHES_PER_QUERY || !lagging.count)
        return false;
    const struct cg_launch *oldest = &lagging.items[0];
    if (oldest->tick <= oldest->stream->progress.done)
        drop_finished();
    return lagging.count > 0;
}

struct cg_launch *cg_launch_log_add(struct cg_stream *stream, struct cg_graph_kernels *graph)
{
    /* One thread may wait inside its launch call while others fill the whole log, so open entries are skipped. */
    for (unsigned passed = 0; passed < LOG_LENGTH && launches[added % LOG_LENGTH].is_open; passed++)
        added++;
    struct cg_launch *launch = &launches[added++ % LOG_LENGTH];
    if (graph)
        graph->references++;
    cg_tick tick = cg_stream_note_work(stream, CG_KERNEL_WORK);
    if (launch->stream)
        push_out(launch);
    launch->tick = launch->first_tick = tick;
    launch->number = stream->progress.kernel_count;
    launch->stream = stream;
    launch->graph = graph;
    launch->leaves_marker = launch->brings_bounds = launch->announces_traps = false;
    launch->is_open = true;
    /* The log is larger than the CPU's cache, and the next entry is read before it is written. */
    for (size_t offset = 0; offset < sizeof *launch; offset += CG_CACHE_LINE)
        __builtin_prefetch((const char *)&launches[added % LOG_LENGTH] + offset);
    return launch;
}

static const struct cg_launch *entry_at(size_t age, bool with_forgotten)
{
    if (age < cg_min(added, LOG_LENGTH))
        return &launches[(added - 1 - age) % LOG_LENGTH];
    if (added <= LOG_LENGTH)
        return NULL;
    age -= LOG_LENGTH;
    if (age < lagging.count)
        return &lagging.items[lagging.count - 1 - age];
    age -= lagging.count;
    return with_forgotten && age < CG_COUNT(forgotten) ? &forgotten[age] : NULL;
}

bool cg_launch_log_next(struct cg_launch_cursor *cursor)
{
    for (; (cursor->launch = entry_at(cursor->age, cursor->with_forgotten)); cursor->age++, cursor->node = 0) {
        const struct cg_launch *launch = cursor->launch;
        if (!launch->tick || launch->stream->context != cursor->context)
            continue;
        size_t count = launch->graph ? launch->graph->all.count : 1;
        while (cursor->node < count) {
            cursor->node++;
            cursor->args = launch->graph ? &launch->graph->all.items[count - cursor->node] : &launch->args;
            if (cursor->args->kernel)
                return true;
        }
    }
    return false;
}

bool cg_kernel_was_given(const struct cg_kernel_args *args, uint64_t start, uint64_t size)
{
    for (size_t index = 0; index < args->pointer_count; index++)
        if (args->pointers[index] - start <= size)
            return true;
    return false;
}
