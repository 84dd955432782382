#include "libguard/core/state/launch_log.h"

#include "libguard/core/state/streams.h"

/* Several times what the driver queues before it makes the host wait. */
#define LOG_LENGTH 4096U

static struct cg_launch launches[LOG_LENGTH];
static uint64_t added;

void cg_graph_kernels_release(struct cg_graph_kernels *kernels)
{
    if (!kernels || --kernels->references)
        return;
    cg_vector_free(&kernels->all);
    free(kernels);
}

struct cg_launch *cg_launch_log_add(struct cg_stream *stream, struct cg_graph_kernels *graph)
{
    /* One thread may wait inside its launch call while others fill the whole log, so open entries are skipped. */
    for (unsigned passed = 0; passed < LOG_LENGTH && launches[added % LOG_LENGTH].is_open; passed++)
        added++;
    struct cg_launch *launch = &launches[added++ % LOG_LENGTH];
    if (graph)
        graph->references++;
    cg_graph_kernels_release(launch->graph);
    launch->tick = cg_stream_note_work(stream, CG_KERNEL_WORK);
    launch->stream = stream;
    launch->graph = graph;
    launch->leaves_marker = false;
    launch->is_open = true;
    /* The log is larger than the CPU's cache, and the next entry is read before it is written. */
    __builtin_prefetch(&launches[added % LOG_LENGTH].is_open, 1);
    return launch;
}

bool cg_launch_log_next(struct cg_launch_cursor *cursor)
{
    for (; cursor->age < cg_min(added, LOG_LENGTH); cursor->age++, cursor->node = 0) {
        const struct cg_launch *launch = cursor->launch = &launches[(added - 1 - cursor->age) % LOG_LENGTH];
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
