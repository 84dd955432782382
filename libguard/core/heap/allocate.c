#include "libguard/core/heap/fence.h"
#include "libguard/core/heap/heap.h"
#include "libguard/core/heap/layout.h"
#include "libguard/core/heap/pieces.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/device.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/registry.h"

static CG_THREAD_LOCAL bool pool_is_growing;
static struct cg_map exportable_pools;

void cg_heap_pool_is_growing(bool growing)
{
    pool_is_growing = growing;
}

void cg_heap_note_exportable_pool(CUmemoryPool pool, bool exportable)
{
    cg_lock();
    if (exportable)
        cg_map_put(&exportable_pools, (uintptr_t)pool, pool);
    else
        cg_map_remove(&exportable_pools, (uintptr_t)pool);
    cg_unlock();
}

/* The stream that the new buffer's changes follow. NULL leaves the call to the driver. */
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
        return cg_layout_bare(request->size);
    /* An unnamed pool is the device's current one, which may be any of them. */
    bool exportable =
        request->kind == CG_BLOCK_POOL &&
        (request->pool ? cg_map_get(&exportable_pools, (uintptr_t)request->pool) != NULL : exportable_pools.count > 0);
    return cg_layout_plan(context, request->kind, request->size, !exportable);
}

/* Whatever fails for want of memory is tried with less of ours: first without the quarantine, then without guards. */
static CUresult call_driver(struct cg_alloc_request *request, struct cg_layout *layout, CUdeviceptr *raw,
                            bool could_fit)
{
    uint64_t size = request->size;
    CUresult result = request->allocate(request, &layout->raw_size, raw);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && could_fit && cg_heap_release_held())
        result = request->allocate(request, &layout->raw_size, raw);
    if ((result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE) && layout->raw_size != size) {
        *layout = cg_layout_bare(size);
        result = request->allocate(request, &layout->raw_size, raw);
    }
    return result;
}

static void place(struct cg_block *block, uint64_t raw, uint64_t size, struct cg_layout layout)
{
    uint64_t room = layout.raw_size - size;
    block->before = (uint32_t)(layout.before <= room ? layout.before : 0);
    block->after = (uint32_t)cg_min(layout.after, room - block->before);
    block->low = block->raw = raw;
    block->raw_size = layout.raw_size;
    block->high = cg_round_up(raw + layout.raw_size, CG_GRANULE);
    block->start = raw + block->before;
    block->size = size;
    cg_layout_charge(block, layout.overhead);
}

static void hand_out(const struct cg_block *block)
{
    /* Another stream may use it as soon as the host sees this one idle, so its guards can't wait for a launch. */
    if (!cg_stream_is_own(block->stream)) {
        cg_order_track();
        cg_backlog_flush(block->stream);
    }
    if (!block->framework_owned)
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
    struct cg_layout layout = cg_layout_bare(request->size);
    cg_lock();
    struct cg_stream *stream = address && request->size ? stream_for(request) : NULL;
    if (stream && try_fence(request, stream, stack, address)) {
        cg_unlock();
        return CUDA_SUCCESS;
    }
    struct cg_block *block = stream ? cg_block_new(request->kind, 0, 0, stack) : NULL;
    if (!block) {
        cg_unlock();
        return request->allocate(request, &layout.raw_size, address);
    }
    struct cg_context *context = stream->context;
    layout = plan(request, context);
    bool is_per_thread = stream->thread != 0;
    bool could_fit = cg_device_could_hold(context, request->size);
    cg_unlock();

    CUresult result = call_driver(request, &layout, address, could_fit);
    if (result != CUDA_SUCCESS) {
        cg_block_destroy(block);
        return result;
    }

    cg_lock();
    /* Another thread's wait may have recycled an idle per-thread stream meanwhile. */
    if (is_per_thread && !(stream = stream_for(request))) {
        cg_unlock();
        cg_block_destroy(block);
        return CUDA_SUCCESS;
    }
    block->context = context;
    block->device = context->device;
    block->framework_owned = pool_is_growing && request->kind == CG_BLOCK_DEVICE;
    place(block, *address, request->size, layout);
    *address = block->start;
    cg_device_of(context->device)->has_pools |= request->kind == CG_BLOCK_POOL;
    cg_block_set_stream(block, stream);
    cg_block_add(block);
    hand_out(block);
    cg_unlock();
    return CUDA_SUCCESS;
}
