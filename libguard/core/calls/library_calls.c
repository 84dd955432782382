#include "libguard/core/calls/library_calls.h"

#include "libguard/core/findings/operand_findings.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/deferred.h"
#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/mirror/table.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/graph_objects.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

#define MAX_CONTENTS_BLOCKS 256U
#define ELEMENTS_PER_BLOCK (16U * CG_CONTENTS_THREADS)

static CG_THREAD_LOCAL struct cg_library_call *current;

void cg_library_call_open(struct cg_library_call *call, const char *api)
{
    call->api = api;
    call->stream = NULL;
    call->is_in_doubt = call->is_faulty = call->is_accepted = false;
    call->output = call->kept_count = 0;
    current = call;
}

void cg_library_call_close(struct cg_library_call *call)
{
    for (size_t index = 0; index < call->kept_count; index++)
        cg_text_free(&call->kept[index].sizes);
    current = NULL;
}

bool cg_library_call_is_open(void)
{
    return current;
}

static bool is_wrong(const struct cg_block *block, struct cg_span span)
{
    return block->died || !cg_range_holds(block->start, block->size, span.address, span.size);
}

/* The block to judge the span by, or NULL if there is none that we can trust. */
static const struct cg_block *block_for(struct cg_span span)
{
    const struct cg_block *block = cg_block_at(span.address);
    const struct cg_block *object = block && block->pool.replayed ? cg_graph_object_at(span.address) : NULL;
    if (object)
        return object;
    /* Past a registered range lies ordinary memory, and a graph's allocation counts as freed between launches. */
    bool may_seem_wrong =
        block && (block->kind == CG_BLOCK_REGISTERED || (block->kind == CG_BLOCK_GRAPH && block->died));
    return may_seem_wrong && is_wrong(block, span) ? NULL : block;
}

struct cg_text *cg_library_call_judge(struct cg_library_call *call, const struct cg_operand *operand)
{
    CG_LOCK_BLOCK();
    const struct cg_block *block = block_for(operand->span);
    bool is_faulty = block && is_wrong(block, operand->span);
    call->is_in_doubt |= !block;
    if (operand->span.access == CG_ACCESS_WRITE)
        call->output = operand->span.address;
    if (!block || (!is_faulty && operand->contents == CG_ANY_CONTENTS))
        return NULL;
    if (call->kept_count == CG_MAX_KEPT_OPERANDS) {
        call->is_in_doubt = true;
        return NULL;
    }
    call->is_faulty |= is_faulty;
    call->kept[call->kept_count] = *operand;
    return &call->kept[call->kept_count++].sizes;
}

/* Returns whether the check was queued. It isn't during a capture, as it would add a node to the program's graph. */
static bool check_contents(const struct cg_library_call *call, struct cg_operand *operand, struct cg_buffer buffer,
                           cg_stack_id stack)
{
    struct cg_stream *stream = cg_stream_of(call->stream);
    bool has_pointers = operand->contents == CG_POINTERS;
    if (!stream || !cg_context_works(stream->context) || !cg_stream_takes_work(stream) ||
        operand->span.address % operand->width || (has_pointers && !cg_table_use(stream->context)))
        return false;
    struct cg_context *context = stream->context;
    cg_deferred_send_for_launch(stream);
    cg_backlog_flush_all(context);
    cg_stream_catch_up(stream);
    cg_order_note_work(stream);
    struct cg_contents_check check = {call->api,    *operand, buffer, {stream, stream->progress.last_work},
                                      call->output, stack,    0};
    struct cg_contents_scan scan = {.mailbox = context->mailbox.device,
                                    .elements = operand->span.address,
                                    .count = operand->span.size / operand->width,
                                    .lowest = operand->lowest,
                                    .highest = operand->highest,
                                    .pages = has_pointers ? context->table.pages : 0,
                                    .target_size = operand->target_size,
                                    .width = operand->width,
                                    .number = cg_contents_check_add(check)};
    operand->sizes = (struct cg_text){0};
    CG_ON_STREAM(stream);
    unsigned blocks = (unsigned)cg_min(scan.count / ELEMENTS_PER_BLOCK + 1, MAX_CONTENTS_BLOCKS);
    return cg_own_kernel_launch(CG_CONTENTS_KERNEL, blocks, &scan, stream) == CUDA_SUCCESS;
}

static void accept(struct cg_library_call *call, bool has_work)
{
    cg_stack_id stack = cg_stack_capture();
    for (struct cg_operand *operand = call->kept; operand < call->kept + call->kept_count; operand++) {
        const struct cg_block *block = block_for(operand->span);
        if (block && is_wrong(block, operand->span))
            cg_operand_report(call->api, operand, block, stack);
        else if (!block || !has_work || operand->contents == CG_ANY_CONTENTS ||
                 !check_contents(call, operand, cg_block_buffer(block), stack))
            call->is_in_doubt = true;
    }
    call->is_accepted = true;
}

void cg_library_call_succeeded(void)
{
    CG_LOCK_BLOCK();
    if (current && !current->is_accepted)
        accept(current, false);
}

struct cg_call_verdict cg_library_call_note_work(void)
{
    if (!current)
        return (struct cg_call_verdict){0};
    if (current->kept_count && !current->is_accepted)
        accept(current, true);
    return (struct cg_call_verdict){!current->is_in_doubt, current->is_faulty};
}
