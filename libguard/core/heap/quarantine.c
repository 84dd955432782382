#include "libguard/core/heap/quarantine.h"

#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/fence.h"
#include "libguard/core/heap/layout.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/deferred.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/mirror/sweep.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/streams.h"

/* Bounds the host memory that the quarantine takes. */
#define MAX_BLOCKS 32768U
#define EVICTIONS_AT_ONCE 32U

static CG_THREAD_LOCAL uint64_t bytes_needed; /* by the call that has just failed; 0 if unknown */

/* A stream-ordered free may not wait, so it can't evict what cuMemFree left. Where both occur, each has half. */
static uint64_t capacity(const struct cg_device *device)
{
    return cg_core.options.quarantine / (device->has_pools ? 2 : 1);
}

static bool is_over(const struct cg_freed_list *list, uint64_t limit)
{
    return list->bytes > limit || list->count > MAX_BLOCKS;
}

static bool can_hold(const struct cg_block *block)
{
    return block->raw_size <= capacity(cg_device_of(block->device)) && !block->held.is_not_held &&
           cg_context_works(block->context);
}

static void hold(struct cg_freed_list *list, struct cg_block *block, cg_stack_id stack)
{
    bool can_poison = can_hold(block) && !block->order.may_be_in_use &&
                      (block->kind != CG_BLOCK_MANAGED || block->context->checks_managed_memory);
    cg_block_mark_freed(block, stack, can_poison ? CG_THROUGHOUT : CG_NO_CANARIES);
    cg_layout_charge(block, 0);
    cg_freed_list_add(list, block);
}

struct eviction {
    struct cg_context *context;
    uint64_t raw;
};

static struct eviction evict(struct cg_block *block)
{
    struct eviction eviction = {block->context, block->raw};
    cg_sweep_freed_block(block, block->context->own);
    bool has_guards_listed = block->canaries.written == CG_IN_GUARDS;
    cg_block_retire(block);
    if (has_guards_listed)
        cg_backlog_flush(eviction.context->own);
    return eviction;
}

/* The driver's free waits for the device, and so for whatever of ours still reads the memory. */
static void give_back(const struct eviction *evictions, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        /* Another thread may have ended its context meanwhile, and the address may have a new owner. */
        if (evictions[index].context->closed || evictions[index].context->closing)
            continue;
        CG_IN_CONTEXT(evictions[index].context);
        cg_unlock();
        cg_core.driver->cuMemFree(evictions[index].raw);
        cg_lock();
    }
}

/* cuMemFree waits for its context, so a busy context other than `freeing` is skipped. With NULL, none is. */
static bool shrink(struct cg_freed_list *list, uint64_t limit, const struct cg_context *freeing)
{
    bool any = false;
    for (size_t count = 1; count && is_over(list, limit);) {
        struct eviction evictions[EVICTIONS_AT_ONCE];
        const struct cg_context *passed_over = NULL;
        count = 0;
        for (struct cg_link *link = list->blocks.first; link && count < CG_COUNT(evictions) && is_over(list, limit);) {
            struct cg_block *block = cg_freed_block(link);
            const struct cg_context *owner = block->context;
            link = link->next;
            if (owner == passed_over || owner->closing || (freeing && owner != freeing && cg_context_is_busy(owner)))
                passed_over = owner;
            else
                evictions[count++] = evict(block);
        }
        give_back(evictions, count);
        any |= count > 0;
    }
    return any;
}

void cg_quarantine(struct cg_block *block, cg_stack_id stack)
{
    struct cg_device *device = cg_device_of(block->device);
    /* Erase the note that tells IPC importers where the buffer starts (sharing.c). */
    if (block->kind == CG_BLOCK_DEVICE && block->shared.has_note) {
        CG_IN_CONTEXT(block->context);
        cg_core.driver->cuMemsetD32Async(block->raw, 0, 1, block->context->own->handle);
    }
    if (!can_hold(block)) {
        cg_block_mark_freed(block, stack, CG_NO_CANARIES);
        struct eviction eviction = evict(block);
        give_back(&eviction, 1);
        return;
    }
    hold(&device->quarantine, block, stack);
    shrink(&device->quarantine, capacity(device), block->context);
}

static void release_in_order(struct cg_block *block, struct cg_stream *stream)
{
    uint64_t raw = block->raw;
    cg_deferred_send_for_work(stream);
    bool was_on_own_stream = block->canaries.written_by.stream == block->context->own;
    cg_block_set_stream(block, stream);
    cg_sweep_freed_block(block, stream);
    bool has_guards_listed = block->canaries.written == CG_IN_GUARDS;
    cg_block_retire(block);
    if (has_guards_listed)
        cg_backlog_flush(stream);
    CG_ON_STREAM(stream);
    if (was_on_own_stream)
        cg_stream_catch_up(stream);
    cg_core.driver->cuMemFreeAsync(raw, stream->handle);
    cg_note_own_work(stream);
    cg_defer_changes(stream);
}

/* Work of ours on the legacy stream or a blocking one could make others wait for each other, unless the program is
 * queueing work there itself. `freeing` is that stream, or NULL if memory is needed at any price. */
static bool may_queue_on(struct cg_stream *stream, const struct cg_stream *freeing)
{
    return (!freeing || stream == freeing || (!stream->blocking && stream != stream->legacy)) &&
           cg_stream_takes_work(stream);
}

/* A stream on which the block can be released with no wait for another, or NULL. */
static struct cg_stream *release_stream(const struct cg_block *block, const struct cg_stream *freeing)
{
    struct cg_stream *stream = block->stream, *own = block->context->own;
    if (!stream || cg_block_awaits_foreign_free(block))
        return NULL;
    bool is_reached = stream == own || stream->context != block->context ||
                      (cg_block_free_is_reached(block) && !block->canaries.queued);
    if (is_reached && cg_block_may_change_on(block, own))
        return own;
    return stream->context == block->context && may_queue_on(stream, freeing) && cg_block_may_change_on(block, stream)
               ? stream
               : NULL;
}

static bool shrink_ordered(struct cg_freed_list *list, uint64_t limit, const struct cg_stream *freeing)
{
    bool any = false;
    const struct cg_stream *asked = NULL;
    for (struct cg_link *link = list->blocks.first; link && is_over(list, limit);) {
        struct cg_block *block = cg_freed_block(link);
        link = link->next;
        if (block->stream != asked && block->stream != freeing) {
            asked = block->stream;
            cg_deferred_collect(block->stream);
        }
        struct cg_stream *stream = release_stream(block, freeing);
        if (stream)
            release_in_order(block, stream);
        any |= stream != NULL;
    }
    return any;
}

void cg_quarantine_in_order(struct cg_block *block, cg_stack_id stack)
{
    struct cg_device *device = cg_device_of(block->device);
    struct cg_stream *stream = block->stream;
    device->has_pools = true;
    if (!can_hold(block) && cg_block_may_change_on(block, stream)) {
        cg_block_mark_freed(block, stack, CG_NO_CANARIES);
        release_in_order(block, stream);
        return;
    }
    hold(&device->ordered_quarantine, block, stack);
    cg_defer_changes(stream);
    shrink_ordered(&device->ordered_quarantine, capacity(device), stream);
}

void cg_quarantine_for_other_context(struct cg_block *block, struct cg_stream *stream, cg_stack_id stack)
{
    struct cg_device *device = cg_device_of(block->device);
    block->held.foreign_free = (struct cg_mark){stream, stream->progress.last_work};
    cg_order_note_free(block, true);
    cg_block_set_stream(block, block->context->own);
    hold(&device->ordered_quarantine, block, stack);
    shrink_ordered(&device->ordered_quarantine, capacity(device), stream);
}

void cg_quarantine_release_ordered(struct cg_context *context)
{
    for (struct cg_link *link = cg_device_of(context->device)->ordered_quarantine.blocks.first; link;) {
        struct cg_block *block = cg_freed_block(link);
        link = link->next;
        if (block->context == context)
            release_in_order(block, context->own);
    }
}

static bool release_all_ordered(void)
{
    bool any = false;
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        if (context->closing)
            continue;
        cg_streams_query_ends(context);
        cg_streams_query(context);
    }
    for (int ordinal = 0; ordinal < CG_MAX_DEVICES; ordinal++)
        any |= shrink_ordered(&cg_devices[ordinal].ordered_quarantine, 0, NULL);
    /* A pool takes memory back, and trims itself, when it sees the stream of the free complete. */
    for (struct cg_context *context = cg_contexts; any && context; context = context->next)
        cg_own_stream_wait(context);
    return any;
}

void cg_heap_release_held_by_pools(void)
{
    CG_LOCK_BLOCK();
    release_all_ordered();
}

CUresult cg_heap_needed(uint64_t bytes, CUresult result)
{
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        bytes_needed = bytes;
    return result;
}

/* False only if the call is sure to fail again. A freed block may keep a whole page of the driver's in use. */
static bool could_make_room(uint64_t bytes)
{
    struct cg_context *context = cg_context_current();
    size_t free_bytes, total;
    if (!context || cg_core.driver->cuMemGetInfo(&free_bytes, &total) != CUDA_SUCCESS)
        return true;
    const struct cg_device *device = cg_device_of(context->device);
    uint64_t held = device->quarantine.bytes + device->quarantine.count * CG_PAGE_SIZE + cg_fence_spare_bytes(device);
    return bytes <= (device->has_pools || cg_contexts->next ? total : free_bytes + held);
}

bool cg_heap_makes_room_after(CUresult result)
{
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return false;
    uint64_t bytes = bytes_needed;
    bytes_needed = 0;
    CG_LOCK_BLOCK();
    if (!could_make_room(bytes))
        return false;
    bool any = release_all_ordered();
    for (int ordinal = 0; ordinal < CG_MAX_DEVICES; ordinal++) {
        any |= shrink(&cg_devices[ordinal].quarantine, 0, NULL);
        any |= cg_fence_release_spares(&cg_devices[ordinal]);
    }
    return any;
}

uint64_t cg_heap_free_bytes(uint64_t free_bytes, uint64_t total)
{
    CG_LOCK_BLOCK();
    struct cg_context *context = cg_context_current();
    if (context) {
        const struct cg_device *device = cg_device_of(context->device);
        free_bytes += device->quarantine.bytes + device->ordered_quarantine.bytes + cg_fence_spare_bytes(device);
        free_bytes = cg_layout_reportable_free_bytes(context, cg_min(free_bytes, total));
    }
    return free_bytes;
}
