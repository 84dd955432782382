/* Stream-ordered allocation. A freed block can go at once to the stream that freed it, and to others after a wait. */
#include "tests/standin/driver/streams.h"

#include <string.h>

struct CUmemPoolHandle_st {
    int device;
    struct heap heap;
};

struct retired {
    struct block *block;
    struct mark mark;
};

static CG_VECTOR(struct retired) retired_blocks;
/* Never freed, as blocks outlive their pool. */
static CG_VECTOR(CUmemoryPool) pools;
static CUmemoryPool default_pools[MAX_DEVICES], chosen_pools[MAX_DEVICES];

static CUmemoryPool new_pool(int device)
{
    CUmemoryPool pool = handle_new(HANDLE_POOL, sizeof *pool);
    pool->device = device;
    MUST(cg_vector_push(&pools, pool));
    return pool;
}

void pools_trim(void)
{
    for (size_t i = retired_blocks.count; i-- > 0;) {
        if (mark_reached(retired_blocks.items[i].mark)) {
            block_free(retired_blocks.items[i].block);
            VECTOR_DROP(&retired_blocks, &retired_blocks.items[i]);
        }
    }
}

CUresult pooled_free(struct block *block)
{
    if (block->freed)
        return CUDA_ERROR_INVALID_VALUE;
    if (block->kind == BLOCK_GRAPH)
        pages_allow(block->address, block->size, 0);
    else
        block_free(block);
    return CUDA_SUCCESS;
}

static struct block *reuse(CUmemoryPool pool, CUstream stream, size_t size)
{
    CG_VECTOR_EACH (item, &retired_blocks) {
        struct block *block = item->block;
        if (block->pool == pool && item->mark.stream == stream &&
            cg_round_up(block->size, SMALL_UNIT) == cg_round_up(size, SMALL_UNIT)) {
            VECTOR_DROP(&retired_blocks, item);
            block->freed = false;
            block->size = size;
            return block;
        }
    }
    pools_trim();
    return NULL;
}

STREAM_API(cuMemAllocFromPoolAsync, , 11020, _ptsz, (CUdeviceptr *)address, (size_t)size, (CUmemoryPool)pool,
           (CUstream)stream)
{
    TRY(stream_resolve(&stream));
    TRY(capture_refuse_legacy_use(stream));
    if (!address || handle_require(HANDLE_POOL, pool) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    *address = 0;
    if (size == 0)
        return CUDA_SUCCESS;
    if (stream->capture) {
        struct work work;
        TRY(graph_allocation(&work, size, pool->device));
        *address = work.memory.address;
        return stream_submit(stream, work);
    }
    TRY(capture_refuse_unsafe_call());
    struct block *block = reuse(pool, stream, size);
    block = block ? block : block_new(BLOCK_POOLED, size, pool->device, &pool->heap);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    block->pool = pool;
    *address = block->address;
    return CUDA_SUCCESS;
}

API(cuDeviceGetDefaultMemPool, , 11020, NEEDS_INIT, (CUmemoryPool *)pool, (CUdevice)device)
{
    TRY(device_check(device));
    if (!default_pools[device])
        default_pools[device] = new_pool(device);
    *pool = default_pools[device];
    return CUDA_SUCCESS;
}

API(cuDeviceGetMemPool, , 11020, NEEDS_INIT, (CUmemoryPool *)pool, (CUdevice)device)
{
    TRY(on_cuDeviceGetDefaultMemPool_11020(pool, device));
    if (handle_check(HANDLE_POOL, chosen_pools[device]) == CUDA_SUCCESS)
        *pool = chosen_pools[device];
    return CUDA_SUCCESS;
}

API(cuDeviceSetMemPool, , 11020, NEEDS_INIT, (CUdevice)device, (CUmemoryPool)pool)
{
    TRY(device_check(device));
    chosen_pools[device] = pool;
    return CUDA_SUCCESS;
}

STREAM_API(cuMemAllocAsync, , 11020, _ptsz, (CUdeviceptr *)address, (size_t)size, (CUstream)stream)
{
    CUmemoryPool pool = NULL;
    TRY(stream_resolve(&stream));
    TRY(on_cuDeviceGetMemPool_11020(&pool, stream->context->device));
    return on_cuMemAllocFromPoolAsync_11020(address, size, pool, stream);
}

STREAM_API(cuMemFreeAsync, , 11020, _ptsz, (CUdeviceptr)address, (CUstream)stream)
{
    TRY(stream_resolve(&stream));
    TRY(capture_refuse_legacy_use(stream));
    if (address == 0)
        return CUDA_SUCCESS;
    struct block *block = block_at(address);
    if (stream->capture || (block && block->kind == BLOCK_GRAPH)) {
        struct work work;
        TRY(graph_release(&work, address));
        return stream_submit(stream, work);
    }
    if (!block || block->address != address || block->freed ||
        (block->kind != BLOCK_POOLED && block->kind != BLOCK_DEVICE))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(capture_refuse_unsafe_call());
    block->freed = true;
    struct retired retired = {block, stream_enqueue(stream, (struct work){0}, (struct mark){0})};
    MUST(cg_vector_push(&retired_blocks, retired));
    return CUDA_SUCCESS;
}

API(cuMemPoolCreate, , 11020, NEEDS_INIT, (CUmemoryPool *)pool, (const CUmemPoolProps *)properties)
{
    TRY(device_check(properties->location.id));
    *pool = new_pool(properties->location.id);
    return CUDA_SUCCESS;
}

API(cuMemPoolDestroy, , 11020, NEEDS_INIT, (CUmemoryPool)pool)
{
    TRY(handle_require(HANDLE_POOL, pool));
    if (pool == default_pools[pool->device])
        return CUDA_ERROR_INVALID_VALUE;
    handle_forget(pool);
    return CUDA_SUCCESS;
}

API(cuMemPoolTrimTo, , 11020, NEEDS_INIT, (CUmemoryPool)pool, (size_t)kept)
{
    pools_trim();
    return handle_require(HANDLE_POOL, pool);
}

API(cuMemPoolExportPointer, , 11020, NEEDS_INIT, (CUmemPoolPtrExportData *)data, (CUdeviceptr)address)
{
    struct block *block = block_at(address);
    if (!block || block->kind != BLOCK_POOLED)
        return CUDA_ERROR_INVALID_VALUE;
    struct shared_block shared = block_export(block);
    memcpy(memset(data, 0, sizeof *data), &shared, sizeof shared);
    return CUDA_SUCCESS;
}
