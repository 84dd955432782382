#include "libguard/core/heap/allocate.h"

#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/fence.h"
#include "libguard/core/heap/layout.h"
#include "libguard/core/heap/memory_pools.h"
#include "libguard/core/heap/quarantine.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/deferred.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/streams.h"

static CG_THREAD_LOCAL bool pool_is_growing;

void cg_heap_pool_is_growing(bool growing)
{
    pool_is_growing = growing;
}

/* The stream that carries the new buffer's updates. With NULL, the call goes to the driver unchanged. */
static struct cg_stream *stream_for(const struct cg_alloc_request *request)
{
    if (request->kind == CG_BLOCK_POOL) {
        struct cg_stream *stream = cg_stream_of(request->stream);
        return stream && !cg_stream_is_capturing(stream) ? stream : NULL;
    }
    struct cg_context *context = cg_context_current();
    return context ? context->own : NULL;
}

/*
 * An allocation that fails for want of memory is tried again: first with the quarantine emptied, then without guards.
 * Emptying it waits for the device, so with kernels running that is left to the hook, which tries it last.
 */
static CUresult call_driver(struct cg_alloc_request *request, struct cg_layout *layout, CUdeviceptr *raw, bool is_idle)
{
    uint64_t size = request->size;
    CUresult result = request->allocate(request, &layout->raw_size, raw);
    if (is_idle && cg_heap_makes_room_after(cg_heap_needed(size, result)))
        result = request->allocate(request, &layout->raw_size, raw);
    if ((result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE) && layout->raw_size != size) {
        *layout = cg_layout_unpadded(size);
        result = request->allocate(request, &layout->raw_size, raw);
    }
    return cg_heap_needed(size, result);
}

static struct cg_placement place(uint64_t raw, uint64_t size, struct cg_layout layout)
{
    /* A pitched allocation may have turned out larger than planned, which leaves less room for guard zones. */
    uint64_t room = layout.raw_size - size, before = layout.before <= room ? layout.before : 0;
    return (struct cg_placement){.low = raw,
                                 .high = cg_round_up(raw + layout.raw_size, CG_GRANULE),
                                 .start = raw + before,
                                 .size = size,
                                 .raw = raw,
                                 .raw_size = layout.raw_size,
                                 .before = (uint32_t)before,
                                 .after = (uint32_t)cg_min(layout.after, room - before)};
}

static void hand_out(struct cg_block *block, struct cg_memory_pool pool)
{
    struct cg_stream *stream = block->stream;
    cg_memory_pool_charge(block, pool.handle);
    if (!cg_stream_is_own(stream) && block->kind == CG_BLOCK_FENCE)
        cg_backlog_flush(stream);
    else if (!cg_stream_is_own(stream))
        cg_defer_changes(stream);
    else if (!block->pool.framework_owned)
        cg_backlog_send_to_running_kernels(block->context);
    if (!block->pool.framework_owned)
        cg_block_hand_out(block, true);
}

CUresult cg_heap_allocate(struct cg_alloc_request *request, CUdeviceptr *address)
{
    cg_stack_id stack = cg_stack_capture();
    struct cg_layout layout = cg_layout_unpadded(request->size);
    CG_LOCK_BLOCK();
    struct cg_stream *stream = address && request->size ? stream_for(request) : NULL;
    struct cg_context *context = stream ? stream->context : NULL;
    struct cg_memory_pool pool = {0};
    if (context && request->kind == CG_BLOCK_POOL)
        pool = cg_memory_pool_of(context, request->pool);
    bool is_segment = pool_is_growing && request->kind == CG_BLOCK_DEVICE;
    bool may_pad = context && !is_segment && !pool.is_elsewhere && !pool.is_limited;

    bool wants_fence = may_pad && cg_core.options.fence != CG_FENCE_OFF && !pool_is_growing && request->may_be_fenced;
    struct cg_block *block = wants_fence ? cg_fence_allocate(stream, request->size, stack) : NULL;
    if (block) {
        *address = block->start;
        hand_out(block, pool);
        return CUDA_SUCCESS;
    }
    /* The block is made first, because without one we could not hide the padding from the program. */
    block = context ? cg_block_new(request->kind, (struct cg_placement){0}, context, stack) : NULL;
    if (block && may_pad)
        layout = cg_layout_plan(context, request->kind, request->size, !pool.is_exportable);
    bool is_idle = context && !cg_context_is_busy(context);
    cg_unlock();
    CUresult result = call_driver(request, &layout, address, is_idle);
    cg_lock();
    cg_core.buffers_unguarded += result == CUDA_SUCCESS && context && !block;
    if (result != CUDA_SUCCESS || !block) {
        free(block);
        return result;
    }
    cg_block_place(block, place(*address, request->size, layout));
    *address = block->start;
    block->pool.framework_owned = is_segment;
    block->held.is_elsewhere = pool.is_elsewhere;
    block->held.is_not_held = pool.is_elsewhere || pool.is_limited;
    cg_device_of(context->device)->has_pools |= request->kind == CG_BLOCK_POOL;
    cg_layout_charge(block, layout.overhead);
    cg_block_set_stream(block, stream);
    cg_block_add(block);
    hand_out(block, pool);
    return CUDA_SUCCESS;
}
