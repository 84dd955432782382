#include "libguard/core/findings/fault.h"

#include "libguard/core/findings/records.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/launch_log.h"
#include "libguard/core/state/registry.h"

bool cg_is_memory_fault(CUresult result)
{
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_MISALIGNED_ADDRESS ||
           result == CUDA_ERROR_INVALID_ADDRESS_SPACE || result == CUDA_ERROR_HARDWARE_STACK_ERROR ||
           result == CUDA_ERROR_INVALID_PC;
}

bool cg_is_fatal(CUresult result)
{
    return cg_is_memory_fault(result) || result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_LAUNCH_FAILED ||
           result == CUDA_ERROR_ILLEGAL_INSTRUCTION || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           result == CUDA_ERROR_ECC_UNCORRECTABLE || result == CUDA_ERROR_DEINITIALIZED ||
           result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static bool has_ended(const struct cg_launch *launch)
{
    const struct cg_stream *stream = launch->stream;
    if (!cg_launch_may_be_running(launch))
        return true;
    return stream->marker >= 0 &&
           (int32_t)(stream->context->host->markers[stream->marker] - (uint32_t)launch->tick) >= 0;
}

/* Nothing on a stream can have started after the first launch whose marker is missing. */
static void find_last_started(struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        (*stream)->last_started = UINT64_MAX;
    for (struct cg_launch_cursor cursor = {.context = context}; cg_launch_log_next(&cursor);) {
        const struct cg_launch *launch = cursor.launch;
        if (launch->leaves_marker && !has_ended(launch))
            launch->stream->last_started = cg_min(launch->stream->last_started, launch->tick);
    }
}

static bool was_running(const struct cg_launch_cursor *cursor)
{
    const struct cg_launch *launch = cursor->launch;
    if (has_ended(launch) || launch->tick > launch->stream->last_started)
        return false;
    uint32_t begun = cursor->context->host->markers[CG_GRAPH_MARKER];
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

/* Returns whether the suspects are unchecked kernels. One with checks would have left a record, so it comes last. */
static bool list_suspects(struct cg_context *context, struct cg_suspect_list *list)
{
    find_last_started(context);
    for (int pass = 0; pass < 3; pass++) {
        if (pass == 2 && list->count)
            return true;
        for (struct cg_launch_cursor cursor = {.context = context}; cg_launch_log_next(&cursor);) {
            bool is_unchecked = cg_may_access_unchecked(cursor.args);
            if (was_running(&cursor) && (pass == 2 || (is_unchecked && (pass == 1 || was_given_freed_memory(&cursor)))))
                cg_suspects_add(list, cursor.launch, cursor.args);
        }
    }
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
    cg_text_printf(note, "The driver reported %s, and gives no address.", name);
    if (is_fenced)
        cg_text_add(note, " The kernel probably crossed the fence of a buffer that it was given. Some library kernels "
                          "read a little past their operands on purpose.");
    else if (result == CUDA_ERROR_ILLEGAL_ADDRESS)
        cg_text_add(note, " With fence=end a kernel faults at its first step past a buffer.");
    if (list->overflowed)
        cg_text_add(note, " More launches are possible than are listed.");
    if (list->count > 1 && cg_core.options.verify != CG_VERIFY_LAUNCH)
        cg_text_add(note, " verify=launch narrows the launches down to one for each stream.");
}

void cg_fault_report(struct cg_context *context, CUresult result)
{
    if (context->faulted || context->closed)
        return;
    context->faulted = true;
    cg_records_read(context);
    struct cg_mark bad_access = context->last_bad_access;
    if (!context->host || (bad_access.stream && bad_access.tick > bad_access.stream->done))
        return;
    struct cg_suspect_list *list = cg_suspects_begin();
    bool is_unchecked = list_suspects(context, list);
    if (result == CUDA_ERROR_ILLEGAL_ADDRESS && cg_access_report_suspect(context, is_unchecked))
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
