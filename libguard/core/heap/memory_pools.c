#include "libguard/core/heap/memory_pools.h"

#include "libguard/core/state/core.h"

#include <string.h>

struct record {
    bool is_created; /* else it is one of the driver's default pools, and the next three aren't set */
    int device;      /* -1 for host or managed memory */
    bool is_limited, is_exportable;
    uint64_t used, most_used;
};

static struct cg_map records;

static struct record *record_for(CUmemoryPool handle)
{
    struct record *record = cg_map_get(&records, (uintptr_t)handle);
    if (!record && (record = calloc(1, sizeof *record)) && !cg_map_put(&records, (uintptr_t)handle, record)) {
        free(record);
        return NULL;
    }
    return record;
}

struct cg_memory_pool cg_memory_pool_of(const struct cg_context *context, CUmemoryPool handle)
{
    if (!handle && cg_core.driver->cuDeviceGetMemPool(&handle, context->device) != CUDA_SUCCESS)
        return (struct cg_memory_pool){.is_elsewhere = true};
    const struct record *record = cg_map_get(&records, (uintptr_t)handle);
    if (record && record->is_created)
        return (struct cg_memory_pool){handle, record->device != context->device, record->is_limited,
                                       record->is_exportable};
    CUmemoryPool devices_own = NULL;
    cg_core.driver->cuDeviceGetDefaultMemPool(&devices_own, context->device);
    return (struct cg_memory_pool){handle, .is_elsewhere = handle != devices_own};
}

void cg_memory_pool_charge(struct cg_block *block, CUmemoryPool handle)
{
    struct record *record = handle ? record_for(handle) : NULL;
    if (!record)
        return;
    block->held.memory_pool = handle;
    record->used += block->size;
    record->most_used = cg_max(record->most_used, record->used);
}

void cg_memory_pool_refund(struct cg_block *block)
{
    struct record *record = block->held.memory_pool ? cg_map_get(&records, (uintptr_t)block->held.memory_pool) : NULL;
    if (record)
        record->used -= cg_min(block->size, record->used);
    block->held.memory_pool = NULL;
}

void cg_memory_pool_created(CUmemoryPool handle, const CUmemPoolProps *properties)
{
    CG_LOCK_BLOCK();
    struct record *record = record_for(handle);
    if (!record)
        return;
    bool is_on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                        properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED;
    /* Headers before CUDA 12.2 don't name maxSize, which follows this member. */
    size_t max_size;
    memcpy(&max_size, (const char *)properties + offsetof(CUmemPoolProps, win32SecurityAttributes) + sizeof(void *),
           sizeof max_size);
    *record = (struct record){true,
                              is_on_device ? properties->location.id : -1,
                              max_size != 0,
                              properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE,
                              0,
                              0};
}

void cg_memory_pool_destroyed(CUmemoryPool handle)
{
    CG_LOCK_BLOCK();
    free(cg_map_remove(&records, (uintptr_t)handle));
}

void cg_memory_pool_correct(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    CG_LOCK_BLOCK();
    const struct record *record = cg_map_get(&records, (uintptr_t)handle);
    if (record && attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        *(cuuint64_t *)value = record->used;
    if (record && attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        *(cuuint64_t *)value = record->most_used;
}

void cg_memory_pool_reset_high_mark(CUmemoryPool handle)
{
    CG_LOCK_BLOCK();
    struct record *record = cg_map_get(&records, (uintptr_t)handle);
    if (record)
        record->most_used = record->used;
}
