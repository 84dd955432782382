#include "libguard/core/heap/free.h"

#include "libguard/core/findings/bad_frees.h"
#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/findings/waits.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/fence.h"
#include "libguard/core/heap/quarantine.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/deferred.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/history.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

struct free_call {
    const char *api;
    uint64_t address;
    cg_stack_id stack;
    bool is_async;
    union {
        PFN_cuMemFree_v3020 free;
        PFN_cuMemFreeAsync_v11020 free_async;
    };
    CUstream stream;
};

/* Reports a free that the driver would refuse without us. With our padding, it might free another buffer. */
static bool is_refused(const struct free_call *call, const struct cg_block *block)
{
    if (block->start == call->address && !block->died && !block->held.freeing)
        return false;
    struct cg_buffer buffer = cg_block_buffer(block);
    buffer.freed |= block->held.freeing;
    /* The buffer may have left the quarantine, and its place gone to another. */
    const struct cg_past_block *past = block->start == call->address ? NULL : cg_history_holding(call->address);
    bool is_stale = past && past->start == call->address && cg_kind_is_ours(past->kind) &&
                    call->address - block->start >= block->size;
    cg_report_bad_free(call->api, call->address, call->stack, is_stale ? cg_past_buffer(past) : buffer);
    return true;
}

static void free_in_order(struct cg_block *block, struct cg_stream *stream, cg_stack_id stack)
{
    if (block->pool.has_had_pieces)
        cg_pieces_verify_and_retire(block->low, block->high);
    cg_deferred_send_for_work(stream);
    cg_block_set_stream(block, stream);
    if (block->kind == CG_BLOCK_FENCE) {
        cg_fence_free_in_order(block, stack);
        cg_backlog_flush(stream);
    } else {
        cg_quarantine_in_order(block, stack);
    }
    /* Other threads can't query this thread's default stream, but may need to know when the memory can go. */
    if (stream->thread)
        cg_stream_record_end(stream);
}

/* Waits for the device as cuMemFree does. Unlocks and relocks. */
static CUresult free_after_waiting(struct cg_block *block, cg_stack_id stack)
{
    struct cg_context *context = block->context;
    uint64_t start = block->start;
    block->held.freeing = true;
    CUresult result = cg_wait_as_free(context);
    /* Another thread may have destroyed the context meanwhile. */
    block = cg_allocation_at(start);
    if (!block || !block->held.freeing)
        return result;
    block->held.freeing = false;
    if (result != CUDA_SUCCESS)
        return result;
    if (block->pool.has_had_pieces)
        cg_pieces_verify_and_retire(block->low, block->high);
    cg_block_set_stream(block, context->own);
    if (block->kind == CG_BLOCK_FENCE)
        cg_fence_free(block, stack);
    else
        cg_quarantine(block, stack);
    return CUDA_SUCCESS;
}

/* Makes the program's own call, for this address. Unlocks and relocks. */
static CUresult call_driver(const struct free_call *call, uint64_t address)
{
    cg_unlock();
    CUresult result = call->is_async ? call->free_async(address, call->stream) : call->free(address);
    cg_lock();
    return result;
}

/* For memory that we didn't allocate, the driver is the judge. */
static CUresult free_foreign(const struct free_call *call, struct cg_stream *stream)
{
    CUresult result = call_driver(call, call->address);
    struct cg_block *block = cg_allocation_at(call->address);
    if (result == CUDA_ERROR_INVALID_VALUE && call->address) {
        cg_report_bad_free(call->api, call->address, call->stack,
                           block ? cg_block_buffer(block) : cg_past_buffer(cg_history_holding(call->address)));
    } else if (result == CUDA_SUCCESS && block && block->start == call->address && !cg_kind_is_ours(block->kind)) {
        if (stream && stream->context == block->context)
            cg_block_set_stream(block, stream);
        if (block->kind == CG_BLOCK_GRAPH)
            cg_block_mark_freed(block, call->stack, CG_NO_CANARIES);
        else
            cg_block_retire(block);
    }
    return result;
}

/* Gives the block back to the driver at once. Its guard zones must first leave the list of its context, if it has one.
 */
static CUresult free_without_quarantine(const struct free_call *call, struct cg_block *block)
{
    struct cg_context *context = block->context;
    uint64_t raw = block->raw;
    block->freed_stack = call->stack;
    if (context) {
        cg_block_set_stream(block, context->own);
        cg_block_retire(block);
        cg_backlog_flush(context->own);
        cg_own_stream_wait(context);
    } else {
        cg_block_abandon(block);
    }
    return call_driver(call, raw);
}

CUresult cg_heap_free(CUdeviceptr address, PFN_cuMemFree_v3020 real)
{
    if (!address)
        return real(address);
    struct free_call call = {"cuMemFree", address, cg_stack_capture(), .free = real};
    CG_LOCK_BLOCK();
    struct cg_block *block = cg_allocation_at(address);
    if (!block || !cg_kind_is_ours(block->kind))
        return free_foreign(&call, NULL);
    if (is_refused(&call, block))
        return CUDA_ERROR_INVALID_VALUE;
    if (!block->context)
        return free_without_quarantine(&call, block);
    if (block->kind != CG_BLOCK_POOL || block->context->faulted)
        return free_after_waiting(block, call.stack);

    /* cuMemFree of a stream-ordered buffer doesn't wait, so the poison must be queued behind its stream's work. */
    struct cg_stream *stream = block->stream;
    CG_VECTOR_EACH (use, &block->order.uses)
        if (cg_stream_is_own(stream) && use->tick > use->stream->progress.done)
            stream = use->stream;
    bool is_pending = stream->context == block->context && cg_stream_is_busy(stream);
    free_in_order(block, is_pending && cg_stream_takes_work(stream) ? stream : block->context->own, call.stack);
    return CUDA_SUCCESS;
}

CUresult cg_heap_free_async(CUdeviceptr address, CUstream handle, PFN_cuMemFreeAsync_v11020 real)
{
    struct free_call call = {"cuMemFreeAsync", address, cg_stack_capture(), true, .free_async = real, .stream = handle};
    CG_LOCK_BLOCK();
    struct cg_stream *stream = cg_stream_of(handle);
    struct cg_block *block = cg_allocation_at(address);
    bool is_ours = block && cg_kind_is_ours(block->kind);
    /* A graph can free only what a graph allocated, so the driver refuses one of ours, with its own error code. */
    if (!stream || cg_stream_is_capturing(stream))
        return call_driver(&call, is_ours && block->start == address && !block->died ? block->raw : address);
    if (!is_ours)
        return free_foreign(&call, stream);
    if (is_refused(&call, block))
        return CUDA_ERROR_INVALID_VALUE;
    cg_check_free_order(block, stream, call.stack);
    if (stream->context == block->context && !stream->context->faulted) {
        free_in_order(block, stream, call.stack);
        return CUDA_SUCCESS;
    }
    if (block->kind == CG_BLOCK_FENCE && block->context)
        return free_after_waiting(block, call.stack);
    if (!cg_context_works(block->context) || cg_block_may_change_on(block, block->context->own))
        return free_without_quarantine(&call, block);
    /* An update of ours is still queued in the block's own context, and must not reach the memory's next owner. */
    cg_quarantine_for_other_context(block, stream, call.stack);
    return CUDA_SUCCESS;
}
