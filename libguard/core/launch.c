#include "libguard/core/launch.h"

#include "libguard/core/batch.h"
#include "libguard/core/census.h"
#include "libguard/core/core.h"
#include "libguard/core/order.h"
#include "libguard/core/registry.h"
#include "libguard/core/sites.h"
#include "libguard/core/sweep.h"
#include "libguard/core/symbol_copies.h"
#include "libguard/core/upkeep.h"
#include "libguard/modules/stack_limit.h"

#include <string.h>

#define MAX_REMEMBERED_CAPTURES 65536U
/* Below this a number is more likely a size or a count than an address. */
#define SMALLEST_STRAY_POINTER (1ULL << 40)
#define ADDRESS_LIMIT (1ULL << 48)

/* From a hash of a captured call to its stack, with its breadcrumb in the upper half. */
static struct cg_map captures;

static const char *argument_buffer(void **extra)
{
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            return extra[1];
    return NULL;
}

static size_t argument_buffer_size(void **extra)
{
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
            return *(const size_t *)extra[1];
    return 0;
}

static void note_words(struct cg_call *call, size_t parameter, const char *bytes, size_t size)
{
    bool is_whole = size == sizeof(uint64_t);
    struct cg_range extent = cg_registry_extent();
    for (size_t at = 0; at + sizeof(uint64_t) <= size && call->pointer_count < CG_MAX_POINTERS;
         at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        if (!cg_may_be_known(extent, word) && !(is_whole && word >= SMALLEST_STRAY_POINTER && word < ADDRESS_LIMIT))
            continue;
        call->whole_parameters |= (uint16_t)((unsigned)is_whole << call->pointer_count);
        call->parameters[call->pointer_count] = (uint16_t)parameter;
        call->pointers[call->pointer_count++] = word;
    }
}

void cg_call_describe(struct cg_call *call, CUfunction function, void **parameters, void **extra)
{
    const struct cg_kernel *kernel = call->kernel = function ? cg_kernel_of(function) : NULL;
    if (kernel && kernel->stack_growth && !cg_core.open_captures)
        cg_stack_limit_raise(kernel->stack_growth);
    call->stack = call->breadcrumb = 0;
    call->checked = false;
    call->pointer_count = 0;
    call->whole_parameters = 0;
    const char *buffer = parameters ? NULL : argument_buffer(extra);
    size_t buffer_size = buffer ? argument_buffer_size(extra) : 0;
    for (size_t index = 0; kernel && index < kernel->parameter_count; index++) {
        struct cg_parameter parameter = kernel->parameters[index];
        if (parameters && parameters[index])
            note_words(call, index, parameters[index], parameter.size);
        else if (buffer && cg_range_holds(0, buffer_size, parameter.offset, parameter.size))
            note_words(call, index, buffer + parameter.offset, parameter.size);
    }
}

static uint64_t hash_of(const struct cg_call *call)
{
    uint64_t hash = call->kernel ? call->kernel->parameter_count : 0;
    /* The graph may give the kernel back by another handle, but under the same name. */
    for (const char *letter = call->kernel ? call->kernel->mangled : ""; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    for (size_t index = 0; index < call->pointer_count; index++)
        hash = cg_mix(hash ^ call->pointers[index]) + 1;
    return hash | 1U;
}

void cg_call_recall_capture(struct cg_call *call)
{
    uint64_t noted = (uintptr_t)cg_map_get(&captures, hash_of(call));
    call->stack = (cg_stack_id)noted;
    call->breadcrumb = (uint32_t)(noted >> 32);
}

static bool write_breadcrumb(const struct cg_stream *stream, int slot, uint32_t value)
{
    return cg_core.driver->cuStreamWriteValue32(stream->handle, cg_breadcrumb_address(stream->context, slot), value,
                                                CU_STREAM_WRITE_VALUE_DEFAULT) == CUDA_SUCCESS;
}

static void note_capture(const struct cg_stream *stream, const struct cg_call *call)
{
    if (captures.count >= MAX_REMEMBERED_CAPTURES)
        cg_map_free(&captures);
    uint64_t hash = hash_of(call);
    uint32_t breadcrumb = 0;
    if (cg_core.options.verify == CG_VERIFY_LAUNCH && cg_context_works(stream->context) &&
        stream != stream->context->legacy) {
        breadcrumb = (uint32_t)(hash >> 32) | 1U;
        write_breadcrumb(stream, CG_GRAPH_BREADCRUMB, breadcrumb);
    }
    cg_map_put(&captures, hash, (void *)(uintptr_t)(call->stack | (uint64_t)breadcrumb << 32));
}

struct cg_launch *cg_launch_open(struct cg_stream *stream, struct cg_calls *graph)
{
    cg_symbol_lookups_end(NULL, 0);
    cg_upkeep_flush_all(stream->context);
    cg_stream_catch_up(stream);
    if (stream->owed_breadcrumb > stream->done && cg_context_works(stream->context))
        write_breadcrumb(stream, stream->breadcrumb, (uint32_t)stream->owed_breadcrumb);
    stream->owed_breadcrumb = 0;
    cg_order_note_work(stream);
    struct cg_launch *launch = cg_launch_log_add(stream, graph);
    stream->last_work = stream->last_kernel = stream->context->last_kernel = launch->tick;
    return launch;
}

void cg_launch_note_pointers(const struct cg_launch *launch, const struct cg_call *call)
{
    for (size_t index = 0; index < call->pointer_count; index++)
        cg_order_note_use(call->pointers[index],
                          (struct cg_use){launch->stream, launch->tick, call->kernel, launch->call.stack,
                                          call->whole_parameters >> index & 1U});
}

void cg_launch_warn_of_freed_arguments(const struct cg_launch *launch, const struct cg_call *call)
{
    for (size_t index = 0; !call->checked && index < call->pointer_count; index++) {
        const struct cg_block *block = call->whole_parameters >> index & 1U ? cg_block_at(call->pointers[index]) : NULL;
        if (!block || !block->died || call->pointers[index] - block->start >= block->size)
            continue;
        /* Frameworks pass small structs whose padding holds half of an old pointer, and free memory all the time. */
        if ((block->origin == CG_FROM_PIECE || block->framework_owned) && call->pointers[index] != block->start)
            continue;
        cg_submit(&(struct cg_finding){
            .severity = CG_SEVERITY_WARNING,
            .kind = CG_KIND_USE_AFTER_FREE,
            .detector = CG_DETECTOR_API,
            .space = CG_SPACE_GLOBAL,
            .has_address = true,
            .address = call->pointers[index],
            .device = launch->stream->context->device,
            .mangled = call->kernel->mangled,
            .library = call->kernel->library,
            .stack = launch->call.stack,
            .allocation = cg_block_buffer(block),
            .note = "The kernel was given a pointer into a freed buffer. It has no access checks, so whether it uses "
                    "the pointer isn't known."});
    }
}

struct cg_launch *cg_launch_begin(CUfunction function, CUstream handle, void **parameters, void **extra)
{
    struct cg_call call;
    cg_call_describe(&call, function, parameters, extra);
    call.stack = cg_stack_capture();
    struct cg_launch *launch = NULL;
    cg_lock();
    struct cg_stream *stream = cg_stream_of(handle);
    call.checked = stream && cg_sites_bind(stream->context, call.kernel);
    if (stream && cg_stream_is_capturing(stream)) {
        note_capture(stream, &call);
    } else if (stream) {
        launch = cg_launch_open(stream, NULL);
        memcpy(&launch->call, &call, offsetof(struct cg_call, pointers) + call.pointer_count * sizeof *call.pointers);
        if (cg_order_is_tracked())
            cg_launch_note_pointers(launch, &call);
        cg_launch_warn_of_freed_arguments(launch, &call);
    }
    cg_unlock();
    return launch;
}

static bool take_breadcrumb_slot(struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    for (int slot = CG_GRAPH_BREADCRUMB + 1; stream->breadcrumb < 0 && slot < CG_BREADCRUMBS; slot++) {
        if (!context->breadcrumb_taken[slot]) {
            context->breadcrumb_taken[slot] = true;
            context->host->breadcrumbs[slot] = (uint32_t)stream->done;
            stream->breadcrumb = slot;
        }
    }
    return stream->breadcrumb >= 0;
}

/* Returns whether any of its kernels could fault without a record. */
static bool count_kernels(const struct cg_launch *launch)
{
    const struct cg_call *calls = launch->graph ? launch->graph->all.items : &launch->call;
    size_t count = launch->graph ? launch->graph->all.count : 1;
    bool has_closed_kernel = launch->graph && launch->graph->may_have_more;
    for (size_t index = 0; index < count; index++) {
        if (launch->graph && !calls[index].kernel)
            continue;
        cg_census_count(&calls[index]);
        has_closed_kernel |= cg_call_is_closed(&calls[index]);
    }
    return has_closed_kernel;
}

static void follow_up(struct cg_launch *launch)
{
    struct cg_stream *stream = launch->stream;
    bool verifies_each = cg_core.options.verify == CG_VERIFY_LAUNCH;
    /* Another thread's wait may have ended between the tick and the launch itself. */
    if (stream->done >= launch->tick)
        launch->tick = stream->last_work = stream->last_kernel = stream->context->last_kernel = cg_next_tick();
    bool has_closed_kernel = count_kernels(launch);
    if (has_closed_kernel)
        stream->last_closed_kernel = stream->last_kernel;
    if (!cg_context_works(stream->context))
        return;
    launch->leaves_breadcrumb = (has_closed_kernel || verifies_each) && take_breadcrumb_slot(stream);
    /* In a framework's stream an update comes before most launches anyway, and can carry it. */
    if (launch->leaves_breadcrumb && stream->has_pieces && !verifies_each)
        stream->owed_breadcrumb = launch->tick;
    else if (launch->leaves_breadcrumb)
        launch->leaves_breadcrumb = write_breadcrumb(stream, stream->breadcrumb, (uint32_t)launch->tick);
    if (verifies_each) {
        cg_sweep(stream, launch->tick);
        stream->swept = cg_core.tick;
    }
}

CUresult cg_launch_end(struct cg_launch *launch, CUresult result)
{
    if (!launch)
        return result;
    cg_lock();
    launch->is_open = false;
    if (result != CUDA_SUCCESS)
        launch->tick = 0;
    else if (!launch->stream->context->closed)
        follow_up(launch);
    cg_unlock();
    return result;
}
