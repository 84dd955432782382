#include "libguard/core/launch_log.h"

#include "libguard/core/core.h"
#include "libguard/core/history.h"
#include "libguard/core/registry.h"

/* Several times what the driver queues before it makes the host wait. */
#define LOG_LENGTH 4096U

static struct cg_launch launches[LOG_LENGTH];
static uint64_t added;

void cg_calls_release(struct cg_calls *calls)
{
    if (!calls || --calls->references)
        return;
    cg_vector_free(&calls->all);
    free(calls);
}

struct cg_launch *cg_launch_log_add(struct cg_stream *stream, struct cg_calls *graph)
{
    /* The driver may keep one thread waiting while others go once round the log. */
    for (unsigned passed = 0; passed < LOG_LENGTH && launches[added % LOG_LENGTH].is_open; passed++)
        added++;
    struct cg_launch *launch = &launches[added++ % LOG_LENGTH];
    if (graph)
        graph->references++;
    cg_calls_release(launch->graph);
    launch->tick = cg_next_tick();
    launch->stream = stream;
    launch->graph = graph;
    launch->leaves_breadcrumb = false;
    launch->is_open = true;
    /* The log is larger than the cache, and the next entry is read before it is written. */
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
            cursor->call = launch->graph ? &launch->graph->all.items[count - cursor->node] : &launch->call;
            if (cursor->call->kernel)
                return true;
        }
    }
    return false;
}

bool cg_call_was_given(const struct cg_call *call, uint64_t start, uint64_t size)
{
    for (size_t index = 0; index < call->pointer_count; index++)
        if (call->pointers[index] - start <= size)
            return true;
    return false;
}

struct cg_lineup *cg_lineup_begin(void)
{
    static struct cg_lineup lineup;
    lineup.count = 0;
    lineup.overflowed = false;
    return &lineup;
}

/* The buffer as it was when the launch was queued. The host may have freed or replaced it since. */
static struct cg_buffer buffer_at(uint64_t address, uint64_t tick)
{
    const struct cg_block *block = cg_block_at(address);
    struct cg_past_block then = block && block->born < tick ? cg_block_as_past(block) : (struct cg_past_block){0};
    bool is_from_registry = then.born != 0;
    if (!is_from_registry || (block->has_had_pieces && block->origin != CG_FROM_PIECE)) {
        const struct cg_past_block *past;
        for (size_t age = 0; (past = cg_history_at(age)); age++) {
            if (address - past->start < past->size && past->born < tick && past->born > then.born) {
                then = *past;
                is_from_registry = false;
            }
        }
    }
    struct cg_buffer buffer = is_from_registry ? cg_block_buffer(block) : cg_past_buffer(then.born ? &then : NULL);
    if (then.died > tick) {
        buffer.freed = false;
        buffer.freed_stack = 0;
    }
    return buffer;
}

void cg_lineup_add(struct cg_lineup *lineup, const struct cg_launch *launch, const struct cg_call *call)
{
    cg_stack_id stack = call->stack ? call->stack : launch->call.stack;
    for (size_t index = 0; index < lineup->count; index++)
        if (lineup->kernels[index] == call->kernel && lineup->suspects[index].stack == stack)
            return;
    lineup->overflowed = lineup->count == CG_MAX_SUSPECTS;
    if (lineup->overflowed)
        return;
    struct cg_pointer_argument *arguments = lineup->arguments[lineup->count];
    size_t count = 0;
    for (size_t index = 0; index < call->pointer_count; index++) {
        struct cg_buffer buffer = buffer_at(call->pointers[index], launch->tick);
        if (buffer.known || call->whole_parameters >> index & 1U)
            arguments[count++] = (struct cg_pointer_argument){call->parameters[index], call->pointers[index], buffer};
    }
    lineup->kernels[lineup->count] = call->kernel;
    lineup->suspects[lineup->count++] =
        (struct cg_suspect){call->kernel->mangled, stack, launch->graph != NULL, arguments, count};
}

void cg_lineup_show(const struct cg_lineup *lineup, struct cg_finding *finding)
{
    finding->suspects = lineup->suspects;
    finding->suspect_count = lineup->count;
    bool is_one_kernel = lineup->count > 0;
    for (size_t index = 1; index < lineup->count; index++)
        is_one_kernel &= lineup->kernels[index] == lineup->kernels[0];
    if (is_one_kernel) {
        finding->mangled = lineup->kernels[0]->mangled;
        finding->library = lineup->kernels[0]->library;
    }
    finding->stack = lineup->count == 1 ? lineup->suspects[0].stack : cg_stack_capture();
}
