#include "libguard/core/heap/allocate.h"

#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/fence.h"
#include "libguard/core/heap/layout.h"
#include "libguard/core/heap/quarantine.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/streams.h"

static CG_THREAD_LOCAL bool pool_is_growing;
static struct cg_map exportable_pools;

void cg_heap_pool_is_growing(bool growing)
{
    pool_is_growing = growing;
}

void cg_heap_note_exportable_pool(CUmemoryPool pool, bool exportable)
{
    CG_LOCK_BLOCK();
    if (exportable)
        cg_map_put(&exportable_pools, (uintptr_t)pool, pool);
    else
        cg_map_remove(&exportable_pools, (uintptr_t)pool);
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

static struct cg_layout plan(const struct cg_alloc_request *request, struct cg_context *context)
{
    if (pool_is_growing && request->kind == CG_BLOCK_DEVICE)
        return cg_layout_unpadded(request->size);
    /* An unnamed pool is the device's current one, which may be any of them. */
    bool exportable =
        request->kind == CG_BLOCK_POOL &&
        (request->pool ? cg_map_get(&exportable_pools, (uintptr_t)request->pool) != NULL : exportable_pools.count > 0);
    return cg_layout_plan(context, request->kind, request->size, !exportable);
}

/* An allocation that fails for want of memory is tried again: first with the quarantine emptied, then without
 * guards. */
static CUresult call_driver(struct cg_alloc_request *request, struct cg_layout *layout, CUdeviceptr *raw,
                            bool could_fit)
{
    uint64_t size = request->size;
    CUresult result = request->allocate(request, &layout->raw_size, raw);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && could_fit && cg_heap_release_held())
        result = request->allocate(request, &layout->raw_size, raw);
    if ((result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE) && layout->raw_size != size) {
        *layout = cg_layout_unpadded(size);
        result = request->allocate(request, &layout->raw_size, raw);
    }
    return result;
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

static void hand_out(const struct cg_block *block)
{
    /* Another stream may use the buffer once this one is seen idle, so its guard zones are written at once. */
    if (!cg_stream_is_own(block->stream)) {
        cg_core.tracks_order = true;
        cg_backlog_flush(block->stream);
    }
    if (!block->pool.framework_owned)
        cg_block_hand_out(block);
}

static bool try_fence(const struct cg_alloc_request *request, struct cg_stream *stream, cg_stack_id stack,
                      CUdeviceptr *address)
{
    if (cg_core.options.fence == CG_FENCE_OFF || pool_is_growing || !request->may_be_fenced)
        return false;
    struct cg_block *block = cg_fence_allocate(stream, request->size, stack);
    if (!block)
        return false;
    *address = block->start;
    hand_out(block);
    return true;
}

CUresult cg_heap_allocate(struct cg_alloc_request *request, CUdeviceptr *address)
{
    cg_stack_id stack = cg_stack_capture();
    struct cg_layout layout = cg_layout_unpadded(request->size);
    cg_lock();
    struct cg_stream *stream = address && request->size ? stream_for(request) : NULL;
    if (stream && try_fence(request, stream, stack, address)) {
        cg_unlock();
        return CUDA_SUCCESS;
    }
    if (!stream) {
        cg_unlock();
        return request->allocate(request, &layout.raw_size, address);
    }
    struct cg_context *context = stream->context;
    layout = plan(request, context);
    bool could_fit = cg_device_could_hold(context, request->size);
    cg_unlock();

    CUresult result = call_driver(request, &layout, address, could_fit);
    if (result != CUDA_SUCCESS)
        return result;

    cg_lock();
    /* Without a block, the program gets the driver's own address, and the buffer is merely larger than it asked for. */
    struct cg_block *block = cg_block_new(request->kind, place(*address, request->size, layout), context, stack);
    if (block) {
        *address = block->start;
        block->pool.framework_owned = pool_is_growing && request->kind == CG_BLOCK_DEVICE;
        cg_device_of(context->device)->has_pools |= request->kind == CG_BLOCK_POOL;
        cg_layout_charge(block, layout.overhead);
        cg_block_set_stream(block, stream);
        cg_block_add(block);
        hand_out(block);
    } else {
        cg_core.buffers_unguarded++;
    }
    cg_unlock();
    return CUDA_SUCCESS;
}
