#include "libguard/core/calls/copies.h"

#include "libguard/core/calls/host_ranges.h"
#include "libguard/core/calls/library_calls.h"
#include "libguard/core/findings/early_reuse.h"
#include "libguard/core/findings/symbol_copies.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/deferred.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/mirror/unwritten.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/history.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t addend)
{
    uint64_t result;
    return __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, addend, &result) ? UINT64_MAX
                                                                                                    : result;
}

struct cg_span cg_span_of_box(uint64_t address, struct cg_box box, enum cg_access access, bool on_device)
{
    if (!box.width || !box.height || !box.depth)
        return (struct cg_span){0};
    uint64_t first = (box.z * box.layer_height + box.y) * box.pitch + box.x;
    uint64_t last_row = multiply_add(box.depth - 1, box.layer_height, box.height - 1);
    /* Where rows are skipped between layers, only the first row of each layer is at a regular distance. */
    bool skips_rows = box.depth > 1 && box.layer_height > box.height;
    return (struct cg_span){address + first,
                            multiply_add(last_row, box.pitch, box.width),
                            access,
                            on_device,
                            {box.width, multiply_add(box.pitch, skips_rows ? box.layer_height : 1, 0)}};
}

static struct cg_span span_of_side(CUmemorytype type, const void *host, CUdeviceptr device, struct cg_box box,
                                   enum cg_access access)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return (struct cg_span){0};
    return cg_span_of_box(type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device, box, access,
                          type == CU_MEMORYTYPE_DEVICE);
}

void cg_spans_of_copy(const CUDA_MEMCPY3D *copy, struct cg_span spans[2])
{
    if (!copy)
        return;
    struct cg_box from = {copy->srcXInBytes, copy->srcY,  copy->srcZ,     copy->WidthInBytes,
                          copy->Height,      copy->Depth, copy->srcPitch, copy->srcHeight};
    struct cg_box to = {copy->dstXInBytes, copy->dstY,  copy->dstZ,     copy->WidthInBytes,
                        copy->Height,      copy->Depth, copy->dstPitch, copy->dstHeight};
    spans[0] = span_of_side(copy->srcMemoryType, copy->srcHost, copy->srcDevice, from, CG_ACCESS_READ);
    spans[1] = span_of_side(copy->dstMemoryType, copy->dstHost, copy->dstDevice, to, CG_ACCESS_WRITE);
}

struct cg_span cg_span_of_fill(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    if (!fill)
        return (struct cg_span){0};
    struct cg_box box = {.width = multiply_add(fill->width, fill->elementSize, 0),
                         .height = fill->height,
                         .depth = 1,
                         .pitch = fill->pitch};
    return cg_span_of_box(fill->dst, box, CG_ACCESS_WRITE, true);
}

struct cg_span cg_span_of_memory_operation(const CUstreamBatchMemOpParams *operation)
{
    switch (operation->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        return (struct cg_span){operation->waitValue.address, sizeof(uint32_t), CG_ACCESS_READ, .on_device = true};
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        return (struct cg_span){operation->waitValue.address, sizeof(uint64_t), CG_ACCESS_READ, .on_device = true};
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        return (struct cg_span){operation->writeValue.address, sizeof(uint32_t), CG_ACCESS_WRITE, .on_device = true};
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        return (struct cg_span){operation->writeValue.address, sizeof(uint64_t), CG_ACCESS_WRITE, .on_device = true};
    default:
        return (struct cg_span){0};
    }
}

static const char *note_for(struct cg_span span, bool is_sure)
{
    if (span.access == CG_ACCESS_NONE)
        return is_sure ? "A tensor map spans these bytes."
                       : "A tensor map spans these bytes, and the kernel may use it.";
    if (!is_sure && cg_library_call_is_open())
        return "A library made this copy. It may only be putting back bytes that it read, but it needs a larger "
               "buffer.";
    return is_sure ? NULL : "This is in the body of a conditional node, so it happens only if that body runs.";
}

static void report(const char *api, struct cg_span span, struct cg_buffer buffer, cg_stack_id stack, bool is_sure)
{
    const struct cg_context *context = cg_context_current();
    enum cg_kind kind = !buffer.known  ? CG_KIND_WILD_ACCESS
                        : buffer.freed ? CG_KIND_USE_AFTER_FREE
                                       : CG_KIND_OUT_OF_BOUNDS;
    cg_submit(&(struct cg_finding){.severity = is_sure ? CG_SEVERITY_ERROR : CG_SEVERITY_WARNING,
                                   .kind = kind,
                                   .detector = CG_DETECTOR_API,
                                   .access = span.access,
                                   .space = CG_SPACE_GLOBAL,
                                   .has_address = true,
                                   .address = span.address,
                                   .size = span.size,
                                   .device = context ? context->device : -1,
                                   .api = api,
                                   .stack = stack,
                                   .allocation = buffer,
                                   .note = note_for(span, is_sure)});
}

static bool is_misused(const struct cg_block *block, struct cg_span span)
{
    return block && span.size && (block->died || !cg_range_holds(block->start, block->size, span.address, span.size));
}

/* As when ggml clears a buffer, with all the tensors in it. */
static bool is_whole_packed_pool(struct cg_span span)
{
    const struct cg_block *pool = cg_allocation_at(span.address);
    return pool && pool->pool.is_packed && !pool->died && pool->start == span.address && pool->size == span.size;
}

/* The block that the span overruns, or uses after its free; else NULL. */
static struct cg_block *misused_block(struct cg_span span)
{
    struct cg_block *block = span.size && cg_may_be_known(span.address) ? cg_block_at(span.address) : NULL;
    /* Past a registered range lies ordinary memory, which a copy may well be meant to reach. */
    return is_misused(block, span) && block->kind != CG_BLOCK_REGISTERED && !is_whole_packed_pool(span) ? block : NULL;
}

void cg_span_check(const char *api, struct cg_span span, cg_stack_id stack, bool is_sure)
{
    struct cg_block *block = misused_block(span);
    if (!block)
        return;
    report(api, span, cg_block_buffer(block), stack, is_sure);
    if (span.access == CG_ACCESS_WRITE)
        cg_block_explain_damage(block);
}

static bool is_hidden_from_driver(struct cg_span span)
{
    const struct cg_block *block = cg_allocation_at(span.address);
    return is_misused(block, span) &&
           (cg_kind_is_ours(block->kind) || block->start != block->raw || block->size != block->raw_size);
}

/* A library may copy a matrix with the padding of its last column, as cusolverDnSgesvdj does, which the call's extents
 * leave out. If the driver allows that, as inside a pool, the program works bare. */
static bool may_be_padding(const struct cg_block *block, struct cg_span span)
{
    return cg_library_call_is_open() && !block->died && span.address - block->start < block->size &&
           !is_hidden_from_driver(span);
}

/* False if there is no work now, as in a capture. */
static bool note_work(const struct cg_transfer *transfer, cg_stack_id stack)
{
    bool is_empty = true;
    for (size_t index = 0; index < transfer->span_count; index++)
        is_empty &= !transfer->spans[index].size;
    struct cg_stream *stream = is_empty ? NULL : cg_stream_of(transfer->stream);
    if (!stream || cg_stream_is_capturing(stream))
        return false;
    cg_deferred_send_for_work(stream);
    cg_unwritten_before_work(stream);
    if (stream->backlog.owes_check)
        cg_backlog_flush(stream);
    cg_order_note_work(stream);
    struct cg_use use = {stream, stream->progress.last_work, NULL, stack, true};
    for (size_t index = 0; index < transfer->span_count; index++) {
        if (!transfer->spans[index].size)
            continue;
        cg_order_note_use(transfer->spans[index].address, &use);
        cg_reuse_note_use(transfer->spans[index].address, &use);
    }
    return true;
}

/* A graph's allocation counts as freed between launches, so a copy node that uses it is checked at each launch. */
static bool is_judged_at_launch(const struct cg_transfer *transfer, const struct cg_block *block)
{
    if (block->kind != CG_BLOCK_GRAPH || !block->died)
        return false;
    const struct cg_stream *stream = transfer->stream ? cg_stream_of(transfer->stream) : NULL;
    return !stream || cg_stream_is_capturing(stream);
}

bool cg_transfer_begin(struct cg_transfer *transfer)
{
    cg_stack_id stack = cg_stack_capture();
    bool goes_ahead = true;
    CG_LOCK_BLOCK();
    bool is_known = cg_library_call_note_work().is_reported;
    cg_symbol_lookups_end(transfer->spans, transfer->span_count);
    for (size_t index = 0; index < transfer->span_count; index++) {
        struct cg_span span = transfer->spans[index];
        const struct cg_block *block = misused_block(span);
        if (!block || is_judged_at_launch(transfer, block))
            continue;
        if (span.access == CG_ACCESS_READ && may_be_padding(block, span))
            continue;
        transfer->reported = true;
        goes_ahead &= !is_hidden_from_driver(span);
        if (is_known)
            continue;
        if (goes_ahead)
            cg_span_check(transfer->api, span, stack, !may_be_padding(block, span));
        else
            report(transfer->api, span, cg_block_buffer(block), stack, true);
    }
    /* The host memory of a graph's copy needn't be usable until the graph is launched. */
    bool runs_now = goes_ahead && transfer->stream && note_work(transfer, stack);
    for (size_t index = 0; runs_now && !transfer->reported && index < transfer->span_count; index++)
        transfer->reported = cg_host_range_check(transfer->api, transfer->spans[index], stack);
    return goes_ahead;
}

/* Of the driver's queries, only this one doesn't fail for an unknown address. */
static bool is_unknown_to_driver(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    return cg_core.driver->cuPointerGetAttributes(1, &attribute, (void *[]){&type}, address) == CUDA_SUCCESS && !type;
}

static void explain_refusal(const char *api, struct cg_span span, cg_stack_id stack)
{
    if (!span.size || cg_allocation_at(span.address) || !is_unknown_to_driver(span.address))
        return;
    const struct cg_past_block *past = cg_history_holding(span.address);
    if (span.on_device || (past && cg_kind_is_ours(past->kind)))
        report(api, span, cg_past_buffer(past), stack, true);
}

CUresult cg_transfer_end(const struct cg_transfer *transfer, CUresult result)
{
    if (result != CUDA_ERROR_INVALID_VALUE || transfer->reported)
        return result;
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    for (size_t index = 0; index < transfer->span_count; index++)
        explain_refusal(transfer->api, transfer->spans[index], stack);
    return result;
}

void cg_memory_operations_check(const char *api, const CUstreamBatchMemOpParams *operations, size_t count,
                                CUstream stream)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    for (size_t index = 0; operations && index < count; index++) {
        struct cg_span span = cg_span_of_memory_operation(&operations[index]);
        struct cg_transfer transfer = {api, &span, 1, stream, false};
        const struct cg_block *block = misused_block(span);
        if (block && !is_judged_at_launch(&transfer, block))
            cg_span_check(api, span, stack, true);
        if (stream)
            note_work(&transfer, stack);
    }
}

bool cg_range_check(const char *api, enum cg_access access, uint64_t address, uint64_t size)
{
    struct cg_span span = {address, size, access, .on_device = true};
    struct cg_transfer transfer = {.api = api, .spans = &span, .span_count = 1};
    cg_transfer_begin(&transfer);
    return !transfer.reported;
}
