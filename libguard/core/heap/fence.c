#include "libguard/core/heap/fence.h"

#include "libguard/core/findings/progress.h"
#include "libguard/core/findings/waits.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/layout.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

/* Freed fences keep their addresses, so that a late access faults, up to this many. */
#define MAX_UNMAPPED 4096U
#define MAX_SPARE_PAGE_BYTES (128 * CG_PAGE_SIZE)
/* A fence takes whole pages, so fencing stops while less than this share of the device is free. */
#define SHARE_LEFT_FREE 8
#define MAX_SPARES_TRIED 8U

/* Where the pages are mapped, with one unmapped page on each side. */
struct mapping {
    uint64_t address, size, handle, page;
};

static void explain_fallback(const char *why)
{
    static const char *explained[4];
    for (size_t index = 0; index < CG_COUNT(explained) && explained[index] != why; index++) {
        if (!explained[index]) {
            explained[index] = why;
            cg_notice(1, "some buffers get guard zones in place of a fence, as %s", why);
            return;
        }
    }
}

static CUmemAllocationProp device_memory(int ordinal)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
}

static CUresult grant_access(uint64_t address, uint64_t size, uint64_t devices)
{
    CUmemAccessDesc readers[CG_MAX_DEVICES];
    size_t count = 0;
    for (int ordinal = 0; ordinal < CG_MAX_DEVICES; ordinal++)
        if (devices >> ordinal & 1U)
            readers[count++] = (CUmemAccessDesc){device_memory(ordinal).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return cg_core.driver->cuMemSetAccess(address, size, readers, count);
}

static bool has_room(struct cg_device *device, uint64_t size)
{
    size_t free_bytes, total;
    for (int attempt = 0; attempt < 2; attempt++) {
        if (cg_core.driver->cuMemGetInfo(&free_bytes, &total) != CUDA_SUCCESS)
            return false;
        if (free_bytes >= size + total / SHARE_LEFT_FREE)
            return true;
        if (!cg_fence_release_spares(device))
            break;
    }
    return false;
}

static bool take_pages(int ordinal, struct mapping *mapping)
{
    struct cg_device *device = cg_device_of(ordinal);
    CG_VECTOR_EACH (spare, &device->spare_pages) {
        if (spare->size == mapping->size) {
            mapping->handle = spare->handle;
            device->spare_page_bytes -= spare->size;
            *spare = device->spare_pages.items[--device->spare_pages.count];
            return true;
        }
    }
    CUmemAllocationProp kind = device_memory(ordinal);
    CUmemGenericAllocationHandle handle;
    if (!has_room(device, mapping->size) ||
        cg_core.driver->cuMemCreate(&handle, mapping->size, &kind, 0) != CUDA_SUCCESS)
        return false;
    mapping->handle = handle;
    return true;
}

static bool map(int ordinal, struct mapping *mapping)
{
    const struct cg_driver *driver = cg_core.driver;
    uint64_t span = mapping->size + 2 * mapping->page;
    CUdeviceptr reserved;
    if (!take_pages(ordinal, mapping))
        return false;
    if (driver->cuMemAddressReserve(&reserved, span, mapping->page, 0, 0) == CUDA_SUCCESS) {
        mapping->address = reserved + mapping->page;
        if (driver->cuMemMap(mapping->address, mapping->size, 0, mapping->handle, 0) == CUDA_SUCCESS) {
            uint64_t devices = cg_device_of(ordinal)->peers | 1ULL << (unsigned)ordinal % CG_MAX_DEVICES;
            if (grant_access(mapping->address, mapping->size, devices) == CUDA_SUCCESS)
                return true;
            driver->cuMemUnmap(mapping->address, mapping->size);
        }
        driver->cuMemAddressFree(reserved, span);
    }
    driver->cuMemRelease(mapping->handle);
    return false;
}

/* Whether nothing that was queued before the block's free, ours included, can run after `stream`'s next work. */
static bool is_quiet_for(const struct cg_block *block, const struct cg_stream *stream)
{
    if (block->stream != stream &&
        (block->canaries.queued || block->stream->progress.done < block->canaries.written_by.tick))
        return false;
    CG_VECTOR_EACH (other, &block->context->streams) {
        if (*other == stream ||
            cg_min((*other)->progress.last_work, block->died) <= cg_max((*other)->progress.done, block->born))
            continue;
        cg_tick tick = cg_core.tick;
        if (!cg_stream_takes_work(*other) || cg_core.driver->cuStreamQuery((*other)->handle) != CUDA_SUCCESS)
            return false;
        cg_progress_advance(*other, tick);
    }
    return true;
}

static bool reuse(const struct cg_stream *stream, struct mapping *mapping)
{
    const struct cg_freed_list *list = cg_map_get(&cg_device_of(stream->context->device)->spare_fences, mapping->size);
    struct cg_link *link = list ? list->blocks.first : NULL;
    for (unsigned tried = 0; link && tried < MAX_SPARES_TRIED; link = link->next, tried++) {
        struct cg_block *spare = cg_freed_block(link);
        if (spare->context == stream->context && is_quiet_for(spare, stream)) {
            mapping->address = spare->raw;
            mapping->handle = spare->fence.pages;
            cg_block_retire(spare);
            return true;
        }
    }
    return false;
}

static struct cg_placement place(struct mapping mapping, uint64_t size)
{
    bool is_at_end = cg_core.options.fence == CG_FENCE_END;
    uint64_t end = mapping.address + mapping.size;
    uint64_t start = cg_max(is_at_end ? cg_round_down(end - size, cg_core.options.fence_align) : 0, mapping.address);
    uint64_t before = cg_min(cg_min(cg_padding_before(size), CG_ZONE_LIMIT), start - mapping.address);
    uint64_t slack = end - (start + size);
    return (struct cg_placement){.low = mapping.address - mapping.page,
                                 .high = end + mapping.page,
                                 .start = start,
                                 .size = size,
                                 .raw = mapping.address,
                                 .raw_size = mapping.size,
                                 .before = (uint32_t)before,
                                 .after = (uint32_t)(is_at_end ? slack : cg_min(cg_padding_after(size), slack))};
}

static bool find_mapping(const struct cg_stream *stream, uint64_t size, struct mapping *mapping)
{
    int ordinal = stream->context->device;
    struct cg_device *device = cg_device_of(ordinal);
    if (!device->page_size) {
        CUmemAllocationProp kind = device_memory(ordinal);
        size_t page = 0;
        cg_core.driver->cuMemGetAllocationGranularity(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
        device->page_size = page;
    }
    if (!device->page_size) {
        explain_fallback("the driver has no virtual memory management");
        return false;
    }
    *mapping = (struct mapping){.size = cg_round_up(size, device->page_size), .page = device->page_size};
    if (reuse(stream, mapping) || map(ordinal, mapping))
        return true;
    explain_fallback("device memory is running short");
    return false;
}

struct cg_block *cg_fence_allocate(struct cg_stream *stream, uint64_t size, cg_stack_id stack)
{
    struct cg_context *context = stream->context;
    if (!cg_context_works(context) || !size || !cg_device_could_hold(context, size))
        return NULL;
    if (cg_core.open_captures) {
        explain_fallback("a graph is being captured");
        return NULL;
    }
    struct cg_block *block = cg_block_new(CG_BLOCK_FENCE, (struct cg_placement){0}, context, stack);
    struct mapping mapping;
    CG_IN_CONTEXT(context);
    bool is_mapped = block && find_mapping(stream, size, &mapping);
    if (!is_mapped) {
        free(block);
        return NULL;
    }
    cg_block_place(block, place(mapping, size));
    block->fence.pages = mapping.handle;
    cg_block_set_stream(block, stream);
    cg_block_add(block);
    return block;
}

static void unmap(struct cg_block *block, bool keep_pages)
{
    struct cg_device *device = cg_device_of(block->device);
    if (block->fence.unmapped)
        return;
    block->fence.unmapped = true;
    cg_core.driver->cuMemUnmap(block->raw, block->raw_size);
    if (keep_pages && device->spare_page_bytes + block->raw_size <= MAX_SPARE_PAGE_BYTES &&
        cg_vector_push(&device->spare_pages, (struct cg_spare_pages){block->fence.pages, block->raw_size}))
        device->spare_page_bytes += block->raw_size;
    else
        cg_core.driver->cuMemRelease(block->fence.pages);
}

void cg_fence_dismantle(struct cg_block *block)
{
    unmap(block, false);
    cg_core.driver->cuMemAddressFree(block->low, block->high - block->low);
}

static void keep_addresses(struct cg_block *block, bool keep_pages)
{
    struct cg_freed_list *list = &cg_device_of(block->device)->unmapped_fences;
    CG_IN_CONTEXT(block->context);
    unmap(block, keep_pages);
    cg_freed_list_remove(block);
    cg_freed_list_add(list, block);
    if (list->count > MAX_UNMAPPED) {
        struct cg_block *oldest = cg_freed_block(list->blocks.first);
        cg_fence_dismantle(oldest);
        cg_block_retire(oldest);
    }
}

void cg_fence_free(struct cg_block *block, cg_stack_id stack)
{
    struct cg_context *context = block->context;
    cg_block_mark_freed(block, stack, CG_NO_CANARIES);
    if (block->canaries.written_by.tick) {
        cg_backlog_flush(context->own);
        cg_own_stream_wait(context);
        /* If that wait failed, our kernel may still be reading the pages. */
        if (context->degraded && !context->closed)
            cg_wait_as_free(context);
    }
    if (!context->closed)
        keep_addresses(block, true);
}

void cg_fence_free_in_order(struct cg_block *block, cg_stack_id stack)
{
    struct cg_map *spares = &cg_device_of(block->device)->spare_fences;
    struct cg_freed_list *list = cg_map_get(spares, block->raw_size);
    cg_block_mark_freed(block, stack, CG_NO_CANARIES);
    if (!list && (list = calloc(1, sizeof *list)) && !cg_map_put(spares, block->raw_size, list)) {
        free(list);
        list = NULL;
    }
    if (list)
        cg_freed_list_add(list, block);
}

uint64_t cg_fence_spare_bytes(const struct cg_device *device)
{
    uint64_t bytes = device->spare_page_bytes;
    size_t cursor = 0;
    for (const struct cg_map_entry *entry; (entry = cg_map_next(&device->spare_fences, &cursor));)
        bytes += ((const struct cg_freed_list *)entry->value)->bytes;
    return bytes;
}

bool cg_fence_release_spares(struct cg_device *device)
{
    uint64_t held = cg_fence_spare_bytes(device);
    size_t cursor = 0;
    for (const struct cg_map_entry *entry; (entry = cg_map_next(&device->spare_fences, &cursor));) {
        for (struct cg_link *link = ((struct cg_freed_list *)entry->value)->blocks.first; link;) {
            struct cg_block *spare = cg_freed_block(link);
            link = link->next;
            CG_IN_CONTEXT(spare->context);
            if (is_quiet_for(spare, NULL) && cg_core.driver->cuStreamQuery(spare->context->own->handle) == CUDA_SUCCESS)
                keep_addresses(spare, false);
        }
    }
    CG_VECTOR_EACH (spare, &device->spare_pages)
        cg_core.driver->cuMemRelease(spare->handle);
    device->spare_pages.count = device->spare_page_bytes = 0;
    return cg_fence_spare_bytes(device) < held;
}

void cg_fence_allow_peer(CUcontext peer)
{
    CG_LOCK_BLOCK();
    const struct cg_context *reader = cg_context_current(), *owner = cg_context_of(peer);
    if (reader && owner && reader->device != owner->device && cg_core.options.fence != CG_FENCE_OFF) {
        uint64_t reader_bit = 1ULL << (unsigned)reader->device % CG_MAX_DEVICES;
        cg_device_of(owner->device)->peers |= reader_bit;
        for (const struct cg_block *block = cg_allocation_from(0); block; block = cg_allocation_from(block->high))
            if (block->kind == CG_BLOCK_FENCE && block->device == owner->device && !block->fence.unmapped)
                grant_access(block->raw, block->raw_size, reader_bit);
    }
}
