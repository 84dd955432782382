#include "libguard/core/findings/fault.h"

#include "libguard/core/findings/access_findings.h"
#include "libguard/core/findings/records.h"
#include "libguard/core/findings/suspects.h"
#include "libguard/core/mirror/markers.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"

static bool has_ended(const struct cg_launch *launch)
{
    return !launch->is_open && cg_marker_has_passed(launch->stream, launch->tick);
}

static bool has_announced_trap(const struct cg_launch *launch)
{
    return launch->announces_traps &&
           launch->stream->context->mailbox.host->asserting_launch == (uint32_t)launch->first_tick;
}

/* For each stream, the tick of its first launch that has failed an assertion, or whose progress marker is missing. No
 * later launch can have started. */
static struct cg_map last_started;

static void find_last_started(const struct cg_context *context)
{
    cg_map_free(&last_started);
    /* The cursor goes back in time, so the oldest launch is put last. */
    for (struct cg_launch_cursor cursor = {.context = context}; cg_launch_log_next(&cursor);)
        if (has_announced_trap(cursor.launch) || (cursor.launch->leaves_marker && !has_ended(cursor.launch)))
            cg_map_put(&last_started, (uintptr_t)cursor.launch->stream, (void *)(uintptr_t)cursor.launch->tick);
}

static bool was_running(const struct cg_launch_cursor *cursor)
{
    const struct cg_launch *launch = cursor->launch;
    cg_tick last = (uintptr_t)cg_map_get(&last_started, (uintptr_t)launch->stream);
    if (has_ended(launch) || (last && launch->tick > last))
        return false;
    uint32_t begun = cursor->context->mailbox.host->markers[CG_GRAPH_MARKER];
    return !launch->graph || !cursor->args->marker || !begun || cursor->args->marker == begun;
}

static bool was_given_freed_memory(const struct cg_launch_cursor *cursor)
{
    for (size_t index = 0; index < cursor->args->pointer_count; index++) {
        const struct cg_block *block = cg_block_at(cursor->args->pointers[index]);
        if (cursor->args->whole_parameters >> index & 1U &&
            (!block || (block->died && block->died < cursor->launch->tick)))
            return true;
    }
    return false;
}

/* Whether the kernel could have caused this error without leaving a record. */
static bool may_fail_silently(const struct cg_launch_cursor *cursor, CUresult result)
{
    const struct cg_kernel_args *args = cursor->args;
    bool is_memory_fault = result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_MISALIGNED_ADDRESS ||
                           result == CUDA_ERROR_INVALID_ADDRESS_SPACE;
    if (is_memory_fault)
        return cg_may_access_unchecked(args);
    bool is_cleared = cursor->launch->announces_traps && !has_announced_trap(cursor->launch);
    /* A library's kernel in a checked call may have no marker to clear it, and is the less likely to have trapped. */
    return (cg_may_trap(args) && !is_cleared) || (cg_may_access_unchecked(args) && !args->call.is_checked);
}

/* Returns whether the suspects are kernels that may fail silently. Others are listed only if there is none. */
static bool list_suspects(struct cg_context *context, CUresult result, struct cg_suspect_list *list)
{
    find_last_started(context);
    for (int pass = 0; pass < 3; pass++) {
        if (pass == 2 && list->count)
            return true;
        for (struct cg_launch_cursor cursor = {.context = context}; cg_launch_log_next(&cursor);) {
            bool is_silent = may_fail_silently(&cursor, result);
            if (was_running(&cursor) && (pass == 2 || (is_silent && (pass == 1 || was_given_freed_memory(&cursor)))))
                cg_suspects_add(list, cursor.launch, cursor.args);
        }
    }
    return false;
}

/* Call this after list_suspects. */
static bool ran_reported_call(const struct cg_context *context)
{
    for (struct cg_launch_cursor cursor = {.context = context}; cg_launch_log_next(&cursor);)
        if (cursor.args->call.is_reported && was_running(&cursor))
            return true;
    return false;
}

/* Blames the fence, and its buffer where the suspects had just one, or one that was freed. */
static void blame_fence(const struct cg_suspect_list *list, struct cg_finding *finding)
{
    const struct cg_buffer *live = NULL, *freed = NULL;
    bool several_live = false, several_freed = false;
    for (const struct cg_suspect *suspect = list->suspects; suspect < list->suspects + list->count; suspect++) {
        for (size_t index = 0; index < suspect->argument_count; index++) {
            const struct cg_buffer *buffer = &suspect->arguments[index].buffer;
            const struct cg_block *block = buffer->known ? cg_allocation_at(buffer->address) : NULL;
            if (!block || block->kind != CG_BLOCK_FENCE)
                continue;
            const struct cg_buffer **kept = buffer->freed ? &freed : &live;
            *(buffer->freed ? &several_freed : &several_live) |= *kept && (*kept)->address != buffer->address;
            *kept = buffer;
        }
    }
    finding->detector = CG_DETECTOR_FENCE;
    if (freed && !several_freed)
        finding->allocation = *freed;
    else if (live && !freed && !several_live)
        finding->allocation = *live;
}

static void explain(struct cg_text *note, CUresult result, const struct cg_suspect_list *list, bool is_fenced)
{
    const char *name = "an unknown error";
    cg_core.driver->cuGetErrorName(result, &name);
    cg_text_printf(note, "The driver reported %s%s.", name,
                   result == CUDA_ERROR_ASSERT ? "" : ", and gives no address");
    if (is_fenced)
        cg_text_add(note, " The kernel probably crossed the fence of a buffer that it was given. Some library kernels "
                          "read a little past their operands on purpose.");
    else if (result == CUDA_ERROR_ILLEGAL_ADDRESS)
        cg_text_add(note, " With fence=end a kernel faults at its first step past a buffer.");
    else if (result == CUDA_ERROR_ASSERT)
        cg_text_add(note, " An assertion failed in the kernel, and the driver has printed which.");
    if (list->overflowed)
        cg_text_add(note, " More launches are possible than are listed.");
    if (list->count > 1 && cg_core.options.verify != CG_VERIFY_LAUNCH)
        cg_text_add(note, " verify=launch narrows the launches down to one for each stream.");
}

static void report(struct cg_context *context, CUresult result)
{
    cg_records_read(context);
    struct cg_mark bad_access = context->records.last_bad_access;
    if (!context->mailbox.host || (bad_access.stream && bad_access.tick > bad_access.stream->progress.done))
        return;
    struct cg_suspect_list *list = cg_suspects_begin();
    bool is_unchecked = list_suspects(context, result, list);
    if (result == CUDA_ERROR_ILLEGAL_ADDRESS &&
        (ran_reported_call(context) || cg_access_report_suspect(context, is_unchecked)))
        return;

    struct cg_finding finding = {.kind = CG_KIND_FAULT, .detector = CG_DETECTOR_DEVICE, .device = context->device};
    bool is_fenced = cg_core.options.fence != CG_FENCE_OFF && result == CUDA_ERROR_ILLEGAL_ADDRESS;
    if (is_fenced)
        blame_fence(list, &finding);
    cg_suspects_show(list, &finding);
    struct cg_text note = {0};
    explain(&note, result, list, is_fenced);
    finding.note = note.data;
    cg_submit(&finding);
    cg_text_free(&note);
}

void cg_faults_report(void)
{
    cg_thread_met_fault = false;
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        if (context->unreported_fault && !context->closing)
            report(context, context->unreported_fault);
        context->unreported_fault = CUDA_SUCCESS;
    }
}
