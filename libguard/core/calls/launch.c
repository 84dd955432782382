#include "libguard/core/calls/launch.h"

#include "libguard/core/calls/copies.h"
#include "libguard/core/calls/library_calls.h"
#include "libguard/core/calls/tensor_maps.h"
#include "libguard/core/findings/early_reuse.h"
#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/findings/records.h"
#include "libguard/core/findings/symbol_copies.h"
#include "libguard/core/heap/foreign.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/deferred.h"
#include "libguard/core/mirror/markers.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/mirror/sites.h"
#include "libguard/core/mirror/sweep.h"
#include "libguard/core/mirror/unwritten.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"
#include "libguard/modules/launchables.h"
#include "libguard/modules/stack_limit.h"
#include "libguard/stack/annotations.h"

#include <string.h>

#define MAX_REMEMBERED_CAPTURES 65536U
/* Below this a number is more likely a size or a count than an address. */
#define SMALLEST_STRAY_POINTER (1ULL << 40)
#define ADDRESS_LIMIT (1ULL << 48)
#define TENSOR_MAP_ALIGNMENT 64U

/* From a hash of a captured launch's arguments to its stack, with its progress marker in the upper half. */
static struct cg_map captures;
/* By the same hash: the verdict on the library call that made the launch, with `is_reported` in the second bit. */
static struct cg_map captured_calls;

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

/* A tensor map has its address in its first word. */
static void note_tensor_map(struct cg_kernel_args *args, const char *bytes, uint64_t address)
{
    unsigned count = (unsigned)__builtin_popcount(args->tensor_maps);
    struct cg_span span = count < CG_MAX_TENSOR_MAPS ? cg_tensor_map_span(bytes) : (struct cg_span){0};
    if (!span.size || span.address != address)
        return;
    args->tensor_sizes[count] = span.size;
    args->tensor_maps |= (uint16_t)(1U << args->pointer_count);
}

/* Returns the offset of the first word from `at` on that lies in the range, or else `size`. PyTorch's kernels take
 * structs of hundreds of words, with few pointers. */
static size_t find_word_in(struct cg_range range, const char *bytes, size_t at, size_t size)
{
#pragma GCC unroll 4
    for (uint64_t word; at < size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (word - range.start < range.end - range.start)
            break;
    }
    return at;
}

static void note_words(struct cg_kernel_args *args, size_t parameter, const char *bytes, size_t size)
{
    bool is_whole = size == sizeof(uint64_t);
    struct cg_range range = cg_registry_extent();
    range.start = cg_min(range.start, range.end);
    if (is_whole && find_word_in(range, bytes, 0, size) == size)
        range = (struct cg_range){SMALLEST_STRAY_POINTER, ADDRESS_LIMIT};
    unsigned first = args->pointer_count;
    size_t end = cg_round_down(size, sizeof(uint64_t));
    for (size_t at = 0; args->pointer_count < CG_MAX_POINTERS && (at = find_word_in(range, bytes, at, end)) < end;
         at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        if (!is_whole && !cg_may_be_known(word))
            continue;
        if (at % TENSOR_MAP_ALIGNMENT == 0 && at + sizeof(CUtensorMap) <= size)
            note_tensor_map(args, bytes + at, word);
        args->whole_parameters |= (uint16_t)((unsigned)is_whole << args->pointer_count);
        args->parameters[args->pointer_count] = (uint16_t)parameter;
        args->pointers[args->pointer_count++] = word;
    }
    if ((args->pointer_count - first) * sizeof(uint64_t) == size)
        args->sure_pointers |= (uint16_t)((1U << args->pointer_count) - (1U << first));
}

void cg_kernel_args_read(struct cg_kernel_args *args, struct cg_kernel *kernel, void **parameters, void **extra)
{
    args->kernel = kernel;
    if (kernel && kernel->stack_growth && !cg_core.open_captures)
        cg_stack_limit_raise(kernel->stack_growth);
    args->stack = args->marker = 0;
    args->checked = args->has_segment = false;
    args->call = (struct cg_call_verdict){0};
    args->pointer_count = 0;
    args->whole_parameters = args->sure_pointers = args->tensor_maps = 0;
    const char *buffer = parameters ? NULL : argument_buffer(extra);
    size_t buffer_size = buffer ? argument_buffer_size(extra) : 0;
    for (size_t index = 0; kernel && index < kernel->parameter_count; index++) {
        struct cg_parameter parameter = kernel->parameters[index];
        if (parameter.size < sizeof(uint64_t))
            continue;
        if (parameters && parameters[index])
            note_words(args, index, parameters[index], parameter.size);
        else if (buffer && cg_range_holds(0, buffer_size, parameter.offset, parameter.size))
            note_words(args, index, buffer + parameter.offset, parameter.size);
    }
}

static uint64_t hash_of(const struct cg_kernel_args *args)
{
    uint64_t hash = args->kernel ? args->kernel->parameter_count : 0;
    /* The graph may give the kernel back by another handle, but under the same name. */
    for (const char *letter = args->kernel ? args->kernel->mangled : ""; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    for (size_t index = 0; index < args->pointer_count; index++)
        hash = cg_mix(hash ^ args->pointers[index]) + 1;
    return hash | 1U;
}

void cg_kernel_args_recall_capture(struct cg_kernel_args *args)
{
    uint64_t hash = hash_of(args), noted = (uintptr_t)cg_map_get(&captures, hash);
    uintptr_t verdict = (uintptr_t)cg_map_get(&captured_calls, hash);
    args->call = (struct cg_call_verdict){verdict & 1U, verdict & 2U};
    args->stack = (cg_stack_id)noted;
    args->marker = (uint32_t)(noted >> 32);
}

static void note_capture(const struct cg_stream *stream, const struct cg_kernel_args *args)
{
    if (captures.count >= MAX_REMEMBERED_CAPTURES) {
        cg_map_free(&captures);
        cg_map_free(&captured_calls);
    }
    uint64_t hash = hash_of(args);
    cg_map_put(&captured_calls, hash, (void *)(uintptr_t)(args->call.is_checked | args->call.is_reported << 1));
    uint32_t marker = 0;
    if (cg_core.options.verify == CG_VERIFY_LAUNCH && cg_context_works(stream->context) && stream != stream->legacy) {
        marker = (uint32_t)(hash >> 32) | 1U;
        cg_marker_write(stream, CG_GRAPH_MARKER, marker);
    }
    /* A graph's pool may give the same addresses to other tensors, and then the hash can't tell whose they are. */
    cg_stack_id earlier = (cg_stack_id)(uintptr_t)cg_map_get(&captures, hash);
    cg_stack_id stack =
        !earlier || cg_annotations_agree(earlier, args->stack) ? args->stack : cg_stack_plain(args->stack);
    cg_map_put(&captures, hash, (void *)(uintptr_t)(stack | (uint64_t)marker << 32));
}

static void send_changes(struct cg_stream *stream, enum cg_launch_needs needs)
{
    struct cg_context *context = stream->context;
    if (needs == CG_NEEDS_GUARDS)
        cg_marker_owe_skipped(stream);
    /* An update that came later would tie a blocking stream to others, through the legacy stream. */
    if (stream->blocking)
        needs = CG_NEEDS_GUARDS;
    if (needs == CG_NEEDS_GUARDS)
        cg_backlog_add_put_off_guards(stream);
    /* A kernel that is already running may be handed a new piece by this one. */
    if (context->updates.has_backlog && (needs != CG_NEEDS_NOTHING || !cg_backlog_has_only_bounds_of_pools(context) ||
                                         cg_others_may_read_table(stream))) {
        cg_deferred_send_for_launch(stream);
        cg_backlog_flush_all(context);
    }
    cg_stream_catch_up(stream);
}

struct cg_launch *cg_launch_open(struct cg_stream *stream, struct cg_graph_kernels *graph, enum cg_launch_needs needs)
{
    cg_symbol_lookups_end(NULL, 0);
    /* The new launch pushes an old one out of the log, whose records must be read while it is there. */
    cg_records_read(stream->context);
    /* A stream that the program never waits for would otherwise seem to be running its old launches for ever. */
    if (cg_launch_log_wants_query())
        cg_streams_query(stream->context);
    send_changes(stream, needs);
    cg_unwritten_before_work(stream);
    cg_marker_before_launch(stream);
    cg_order_note_work(stream);
    struct cg_launch *launch = cg_launch_log_add(stream, graph);
    launch->brings_bounds = needs == CG_NEEDS_NOTHING;
    return launch;
}

struct cg_use cg_launch_use(const struct cg_launch *launch, const struct cg_kernel_args *args, size_t pointer)
{
    return (struct cg_use){launch->stream, launch->tick, args->kernel, launch->args.stack,
                           args->whole_parameters >> pointer & 1U};
}

static void warn_of_freed_pointers(const struct cg_launch *launch, const struct cg_kernel_args *args)
{
    for (size_t index = 0; !args->checked && index < args->pointer_count; index++) {
        const struct cg_block *block = args->whole_parameters >> index & 1U ? cg_block_at(args->pointers[index]) : NULL;
        if (!block || !block->died || args->pointers[index] - block->start >= block->size)
            continue;
        /* Struct padding can hold half of an old pointer, and frameworks free memory all the time, so for their
         * objects only the exact start counts. */
        if ((block->kind == CG_BLOCK_PIECE || block->pool.framework_owned) && args->pointers[index] != block->start)
            continue;
        cg_submit(&(struct cg_finding){
            .severity = CG_SEVERITY_WARNING,
            .kind = CG_KIND_USE_AFTER_FREE,
            .detector = CG_DETECTOR_API,
            .space = CG_SPACE_GLOBAL,
            .has_address = true,
            .address = args->pointers[index],
            .device = launch->stream->context->device,
            .mangled = args->kernel->mangled,
            .library = args->kernel->library,
            .stack = launch->args.stack,
            .capture_stack = launch->graph ? args->stack : 0,
            .allocation = cg_block_buffer(block),
            .note = "The kernel was given a pointer into a freed buffer. It has no access checks, so whether it uses "
                    "the pointer isn't known."});
    }
}

void cg_launch_check_arguments(const struct cg_launch *launch, const struct cg_kernel_args *args, bool is_sure_to_run)
{
    if (args->call.is_reported)
        return;
    warn_of_freed_pointers(launch, args);
    for (size_t index = 0, map = 0; args->tensor_maps >> index; index++) {
        if (!(args->tensor_maps >> index & 1U))
            continue;
        /* A struct may have room for a map that this kernel doesn't use, with an old one left in it. */
        bool is_parameter = args->kernel->parameters[args->parameters[index]].size == sizeof(CUtensorMap);
        struct cg_span span = {args->pointers[index], args->tensor_sizes[map++], CG_ACCESS_NONE, .on_device = true};
        cg_span_check(launch->graph ? "cuGraphLaunch" : "cuLaunchKernel", span, launch->args.stack,
                      is_parameter && is_sure_to_run);
    }
}

bool cg_kernel_bind(struct cg_context *context, const struct cg_kernel *kernel)
{
    size_t modules_before = context->sites.bound_modules.count;
    bool is_bound = cg_sites_bind(context, kernel);
    if (kernel && context->sites.bound_modules.count > modules_before)
        cg_foreign_add_variables(context, kernel->module);
    return is_bound;
}

static bool takes_parameters(struct cg_twin_launch *twin, const struct cg_kernel *kernel, void **parameters,
                             void **extra)
{
    return !(parameters && extra) &&
           cg_twin_take_parameters(twin, kernel, parameters, argument_buffer(extra), argument_buffer_size(extra));
}

static void note_uses(const struct cg_launch *launch, const struct cg_kernel_args *args)
{
    for (size_t index = 0; index < args->pointer_count; index++) {
        struct cg_use use = cg_launch_use(launch, args, index);
        cg_order_note_use(args->pointers[index], &use);
        use.certain = args->sure_pointers >> index & 1U;
        cg_reuse_note_use(args->pointers[index], &use);
    }
}

/* Whether the kernel is a library's, and its call's arguments have shown that it stays in bounds. */
static bool is_cleared_by_call(const struct cg_kernel_args *args)
{
    return !args->checked && args->call.is_checked && !args->call.is_reported &&
           cg_core.options.fence == CG_FENCE_OFF && cg_core.options.verify != CG_VERIFY_LAUNCH;
}

static enum cg_launch_needs needs_of(const struct cg_kernel_args *args, const struct cg_twin_launch *twin)
{
    if (is_cleared_by_call(args))
        return CG_NEEDS_NOTHING;
    if (cg_may_access_unchecked(args) || cg_core.options.verify == CG_VERIFY_LAUNCH)
        return CG_NEEDS_GUARDS;
    return twin && !twin->needs_table ? CG_NEEDS_NOTHING : CG_NEEDS_TABLE;
}

struct cg_launch *cg_launch_begin(CUfunction own, CUstream handle, void **parameters, void **extra,
                                  struct cg_substitute *substitute)
{
    struct cg_launchable found =
        substitute ? cg_launchable_of(own, handle) : (struct cg_launchable){own, NULL, cg_kernel_of(own)};
    /* The kernel's description is seldom in the CPU's cache, and the stack's capture hides the wait for it. */
    __builtin_prefetch(found.kernel);
    cg_stack_id stack = cg_stack_capture();
    __builtin_prefetch(found.twin ? found.kernel->twin : NULL);
    struct cg_kernel_args args;
    cg_kernel_args_read(&args, found.kernel, parameters, extra);
    args.stack = stack;
    args.shape = substitute ? substitute->shape : (struct cg_launch_shape){0};
    struct cg_twin_launch *twin = substitute ? &substitute->twin : NULL;
    bool may_use_twin = found.twin && substitute->allows_twin && takes_parameters(twin, args.kernel, parameters, extra);
    CG_LOCK_BLOCK();
    args.call = cg_library_call_note_work();
    struct cg_stream *stream = cg_stream_of(handle);
    bool is_captured = stream && cg_stream_is_capturing(stream), uses_twin = false;
    args.checked = stream && cg_kernel_bind(stream->context, args.kernel);
    if (substitute) {
        substitute->twin.is_captured = is_captured;
        /* A graph's node must give an `extra` buffer back as it was. */
        uses_twin = may_use_twin && args.checked && !(is_captured && extra) && cg_twin_fill(twin, &args);
        substitute->function = uses_twin ? found.twin : found.function != own ? found.function : NULL;
        substitute->parameters = uses_twin ? twin->parameters : parameters;
        substitute->extra = uses_twin ? NULL : extra;
        if (uses_twin && is_captured)
            cg_core.has_captured_twin = true;
    }
    if (is_captured)
        note_capture(stream, &args);
    if (!stream || is_captured)
        return NULL;
    args.has_segment = args.checked && cg_has_segment(&args, uses_twin ? twin->parameters : NULL);
    cg_sites_rearm(stream, args.kernel, args.stack);
    struct cg_launch *launch = cg_launch_open(stream, NULL, needs_of(&args, uses_twin ? twin : NULL));
    memcpy(&launch->args, &args,
           offsetof(struct cg_kernel_args, pointers) + args.pointer_count * sizeof *args.pointers);
    if (uses_twin)
        cg_twin_name_launch(twin, launch);
    note_uses(launch, &args);
    cg_launch_check_arguments(launch, &args, true);
    return launch;
}

/* The ways in which a launch's kernels could kill the context without a record. */
struct risks {
    bool has_unchecked_kernel, may_trap;
};

static struct risks count_kernels(const struct cg_launch *launch)
{
    const struct cg_kernel_args *kernels = launch->graph ? launch->graph->all.items : &launch->args;
    size_t count = launch->graph ? launch->graph->all.count : 1;
    struct risks risks = {.has_unchecked_kernel = launch->graph && launch->graph->may_have_more};
    if (launch->graph && launch->graph->has_unknown_kernels)
        cg_coverage_count_launch(&(struct cg_kernel_args){0});
    for (size_t index = 0; index < count; index++) {
        if (launch->graph && !kernels[index].kernel)
            continue;
        cg_coverage_count_launch(&kernels[index]);
        risks.has_unchecked_kernel |= cg_may_access_unchecked(&kernels[index]);
        risks.may_trap |= cg_may_trap(&kernels[index]) && !launch->announces_traps;
    }
    return risks;
}

static void follow_up(struct cg_launch *launch)
{
    struct cg_stream *stream = launch->stream;
    bool verifies_each = cg_core.options.verify == CG_VERIFY_LAUNCH;
    /* Another thread's sync may have counted this tick as done before the launch reached the driver. */
    if (stream->progress.done >= launch->tick)
        launch->tick = cg_stream_note_work(stream, CG_KERNEL_WORK);
    struct risks risks = count_kernels(launch);
    if (!launch->brings_bounds && (launch->graph || launch->args.checked))
        cg_stream_note_table_kernel(stream);
    if (risks.has_unchecked_kernel)
        cg_stream_note_unchecked_kernel(stream);
    if (!cg_context_works(stream->context))
        return;
    /* A framework makes many library calls, and an update that precedes its next launch can write a marker for free. */
    if (stream->has_pieces && !launch->graph && is_cleared_by_call(&launch->args))
        cg_marker_skip(stream, launch->tick);
    else if (risks.has_unchecked_kernel || risks.may_trap || verifies_each)
        launch->leaves_marker = cg_marker_after_launch(stream, launch->tick, stream->has_pieces && !verifies_each);
    if (verifies_each) {
        cg_sweep(stream, launch->tick);
        cg_stream_note_sweep_queued(stream, cg_core.tick);
    }
}

bool cg_launch_falls_back(struct cg_launch *launch, CUfunction function, const struct cg_substitute *substitute,
                          CUresult result)
{
    if (!substitute->function)
        return true;
    if (result == CUDA_SUCCESS || substitute->twin.is_captured)
        return false;
    struct cg_kernel *kernel = cg_kernel_of(function);
    CG_LOCK_BLOCK();
    if (launch && kernel && !kernel->checked) {
        launch->args.kernel = kernel;
        launch->args.checked = false;
    }
    if (launch && !launch->stream->context->closed) {
        send_changes(launch->stream, needs_of(&launch->args, NULL));
        launch->brings_bounds = launch->announces_traps = false;
    }
    return true;
}

CUresult cg_launch_end(struct cg_launch *launch, CUresult result)
{
    if (!launch)
        return result;
    CG_LOCK_BLOCK();
    launch->is_open = false;
    if (result != CUDA_SUCCESS)
        launch->tick = 0;
    else if (!launch->stream->context->closed)
        follow_up(launch);
    return result;
}
