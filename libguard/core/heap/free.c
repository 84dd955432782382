#include "libguard/core/heap/free.h"

#include "libguard/core/findings/bad_frees.h"
#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/findings/waits.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/fence.h"
#include "libguard/core/heap/quarantine.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/history.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

struct free_call {
    const char *api;
    uint64_t address;
    cg_stack_id stack;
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

/* For memory that we didn't allocate, the driver is the judge. */
static CUresult after_foreign_free(const struct free_call *call, CUresult result, struct cg_stream *stream)
{
    cg_lock();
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
    cg_unlock();
    return result;
}

/* For a block whose context is gone, so that there is nothing to check or hold. Returns the driver's address. */
static uint64_t forget_and_unlock(struct cg_block *block, cg_stack_id stack)
{
    uint64_t raw = block->raw;
    block->freed_stack = stack;
    cg_block_abandon(block);
    cg_unlock();
    return raw;
}

static void free_in_order(struct cg_block *block, struct cg_stream *stream, cg_stack_id stack)
{
    if (block->pool.has_had_pieces)
        cg_pieces_verify_and_retire(block->low, block->high);
    cg_block_set_stream(block, stream);
    if (block->kind == CG_BLOCK_FENCE) {
        cg_fence_free_in_order(block, stack);
        cg_backlog_flush(stream);
    } else {
        cg_quarantine_in_order(block, stack);
    }
    /* A thread often ends right after its last free, and then nobody can query its default stream. */
    if (stream->thread)
        cg_stream_record_end(stream);
}

/* Waits for the device as cuMemFree does. Returns with the lock released. */
static CUresult free_after_waiting(struct cg_block *block, cg_stack_id stack)
{
    struct cg_context *context = block->context;
    uint64_t start = block->start;
    block->held.freeing = true;
    CUresult result = cg_wait_as_free(context);
    /* Another thread may have destroyed the context meanwhile. */
    block = cg_allocation_at(start);
    if (block && block->held.freeing)
        block->held.freeing = false;
    else
        block = NULL;
    if (result != CUDA_SUCCESS || !block) {
        cg_unlock();
        return result;
    }
    if (block->pool.has_had_pieces)
        cg_pieces_verify_and_retire(block->low, block->high);
    cg_block_set_stream(block, context->own);
    if (block->kind == CG_BLOCK_FENCE)
        cg_fence_free(block, stack);
    else
        cg_quarantine(block, stack);
    cg_unlock();
    return CUDA_SUCCESS;
}

CUresult cg_heap_free(CUdeviceptr address, PFN_cuMemFree_v3020 real)
{
    if (!address)
        return real(address);
    struct free_call call = {"cuMemFree", address, cg_stack_capture()};
    cg_lock();
    struct cg_block *block = cg_allocation_at(address);
    if (!block || !cg_kind_is_ours(block->kind)) {
        cg_unlock();
        return after_foreign_free(&call, real(address), NULL);
    }
    if (is_refused(&call, block)) {
        cg_unlock();
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (!block->context)
        return real(forget_and_unlock(block, call.stack));
    if (block->kind != CG_BLOCK_POOL || block->context->faulted)
        return free_after_waiting(block, call.stack);

    /* cuMemFree of a stream-ordered buffer doesn't wait, so the poison must be queued behind its stream's work. */
    struct cg_stream *stream = block->stream;
    bool is_pending = stream->context == block->context && cg_stream_is_busy(stream);
    free_in_order(block, is_pending && cg_stream_takes_work(stream) ? stream : block->context->own, call.stack);
    cg_unlock();
    return CUDA_SUCCESS;
}

CUresult cg_heap_free_async(CUdeviceptr address, CUstream handle, PFN_cuMemFreeAsync_v11020 real)
{
    struct free_call call = {"cuMemFreeAsync", address, cg_stack_capture()};
    cg_lock();
    struct cg_stream *stream = cg_stream_of(handle);
    struct cg_block *block = cg_allocation_at(address);
    bool is_ours = block && cg_kind_is_ours(block->kind);
    if (!stream || cg_stream_is_capturing(stream)) {
        /* A graph can free only what a graph allocated, so the driver refuses one of ours, with its own error code. */
        uint64_t raw = is_ours && block->start == address && !block->died ? block->raw : address;
        cg_unlock();
        return real(raw, handle);
    }
    if (!is_ours) {
        cg_unlock();
        return after_foreign_free(&call, real(address, handle), stream);
    }
    if (is_refused(&call, block)) {
        cg_unlock();
        return CUDA_ERROR_INVALID_VALUE;
    }
    cg_check_free_order(block, stream, call.stack);
    if (stream->context == block->context && !stream->context->faulted) {
        free_in_order(block, stream, call.stack);
        cg_unlock();
        return CUDA_SUCCESS;
    }
    if (block->kind == CG_BLOCK_FENCE && block->context)
        return free_after_waiting(block, call.stack);
    /* Its guards are listed in another context, and must leave that list before the memory can go. */
    struct cg_context *context = block->context;
    uint64_t raw = block->raw;
    block->freed_stack = call.stack;
    if (context)
        cg_block_set_stream(block, context->own);
    cg_block_retire(block);
    if (context) {
        cg_backlog_flush(context->own);
        cg_own_stream_wait(context);
    }
    cg_unlock();
    return real(raw, handle);
}
