/* Allocations that we pad, and what the program may ask about them. */
#include "libguard/core/heap/allocate.h"
#include "libguard/core/heap/free.h"
#include "libguard/core/heap/memory_pools.h"
#include "libguard/core/heap/quarantine.h"
#include "shim/hook.h"
#include "shim/pools/frameworks.h"

/* The rest of the program's call. */
struct call {
    struct cg_alloc_request request;
    union {
        PFN_cuMemAlloc_v3020 plain;
        PFN_cuMemAllocManaged_v6000 managed;
        PFN_cuMemAllocPitch_v3020 pitched;
        PFN_cuMemAllocAsync_v11020 ordered;
        PFN_cuMemAllocFromPoolAsync_v11020 from_pool;
    };
    CUstream stream;
    unsigned flags; /* or the element size */
    size_t *pitch, width, height;
};

static struct call *call_of(struct cg_alloc_request *request)
{
    return (struct call *)request;
}

static CUresult allocate(struct call *call, CUdeviceptr *address)
{
    cg_frameworks_probe();
    return cg_heap_allocate(&call->request, address);
}

static CUresult allocate_plain(struct cg_alloc_request *request, uint64_t *raw_size, CUdeviceptr *raw)
{
    return call_of(request)->plain(raw, *raw_size);
}

CG_HOOK(cuMemAlloc, _v2, 3020, (CUdeviceptr * address, size_t size), (address, size))
{
    struct call call = {{.kind = CG_BLOCK_DEVICE, .size = size, .may_be_fenced = true, .allocate = allocate_plain},
                        .plain = real};
    return allocate(&call, address);
}

static CUresult allocate_managed(struct cg_alloc_request *request, uint64_t *raw_size, CUdeviceptr *raw)
{
    return call_of(request)->managed(raw, *raw_size, call_of(request)->flags);
}

CG_HOOK(cuMemAllocManaged, , 6000, (CUdeviceptr * address, size_t size, unsigned flags), (address, size, flags))
{
    struct call call = {
        {.kind = CG_BLOCK_MANAGED, .size = size, .allocate = allocate_managed}, .managed = real, .flags = flags};
    return allocate(&call, address);
}

/* The pitch on every GPU so far. Only a fenced buffer depends on this; for the others the driver chooses. */
static uint64_t usual_pitch(size_t width)
{
    return cg_round_up(width, CG_GRANULE);
}

/* Padding is asked for as further rows, so that the pitch is the one that the program gets bare. */
static CUresult allocate_pitched(struct cg_alloc_request *request, uint64_t *raw_size, CUdeviceptr *raw)
{
    const struct call *call = call_of(request);
    uint64_t guess = usual_pitch(call->width);
    uint64_t rows = cg_max(call->height, (*raw_size + guess - 1) / guess);
    CUresult result = call->pitched(raw, call->pitch, call->width, rows, call->flags);
    if (result == CUDA_SUCCESS) {
        request->size = *call->pitch * call->height;
        *raw_size = *call->pitch * rows;
    }
    return result;
}

CG_HOOK(cuMemAllocPitch, _v2, 3020,
        (CUdeviceptr * address, size_t *pitch, size_t width, size_t height, unsigned element),
        (address, pitch, width, height, element))
{
    uint64_t size;
    if (!pitch || __builtin_mul_overflow(usual_pitch(width), height, &size) || !size)
        return real(address, pitch, width, height, element);
    struct call call = {{.kind = CG_BLOCK_DEVICE, .size = size, .allocate = allocate_pitched},
                        .pitched = real,
                        .flags = element,
                        .pitch = pitch,
                        .width = width,
                        .height = height};
    call.request.may_be_fenced = element == 4 || element == 8 || element == 16;
    *pitch = usual_pitch(width);
    return allocate(&call, address);
}

static CUresult allocate_ordered(struct cg_alloc_request *request, uint64_t *raw_size, CUdeviceptr *raw)
{
    return call_of(request)->ordered(raw, *raw_size, call_of(request)->stream);
}

CG_STREAM_HOOK(cuMemAllocAsync, , 11020, _ptsz, (CUdeviceptr * address, size_t size, CUstream stream),
               (address, size, stream))
{
    struct call call = {{.kind = CG_BLOCK_POOL,
                         .size = size,
                         .stream = CG_STREAM(stream),
                         .may_be_fenced = true,
                         .allocate = allocate_ordered},
                        .ordered = real,
                        .stream = stream};
    return allocate(&call, address);
}

static CUresult allocate_from_pool(struct cg_alloc_request *request, uint64_t *raw_size, CUdeviceptr *raw)
{
    return call_of(request)->from_pool(raw, *raw_size, request->pool, call_of(request)->stream);
}

CG_STREAM_HOOK(cuMemAllocFromPoolAsync, , 11020, _ptsz,
               (CUdeviceptr * address, size_t size, CUmemoryPool pool, CUstream stream), (address, size, pool, stream))
{
    struct call call = {{.kind = CG_BLOCK_POOL,
                         .size = size,
                         .stream = CG_STREAM(stream),
                         .pool = pool,
                         .allocate = allocate_from_pool},
                        .from_pool = real,
                        .stream = stream};
    return allocate(&call, address);
}

CG_HOOK(cuMemFree, _v2, 3020, (CUdeviceptr address), (address))
{
    return cg_heap_free(address, real);
}

CG_STREAM_HOOK(cuMemFreeAsync, , 11020, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream))
{
    return cg_heap_free_async(address, CG_STREAM(stream), real);
}

CG_HOOK(cuMemGetInfo, _v2, 3020, (size_t * free_bytes, size_t *total), (free_bytes, total))
{
    CUresult result = real(free_bytes, total);
    if (result == CUDA_SUCCESS && free_bytes)
        *free_bytes = cg_heap_free_bytes(*free_bytes, total ? *total : SIZE_MAX);
    return result;
}

CG_HOOK(cuMemPoolCreate, , 11020, (CUmemoryPool * pool, const CUmemPoolProps *properties), (pool, properties))
{
    CUresult result = real(pool, properties);
    if (result == CUDA_SUCCESS)
        cg_memory_pool_created(*pool, properties);
    return result;
}

CG_HOOK(cuMemPoolDestroy, , 11020, (CUmemoryPool pool), (pool))
{
    cg_heap_release_held_by_pools();
    if (pool)
        cg_memory_pool_destroyed(pool);
    return real(pool);
}

CG_HOOK(cuMemPoolTrimTo, , 11020, (CUmemoryPool pool, size_t bytes_to_keep), (pool, bytes_to_keep))
{
    cg_heap_release_held_by_pools();
    return real(pool, bytes_to_keep);
}

CG_HOOK(cuMemPoolGetAttribute, , 11020, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
        (pool, attribute, value))
{
    if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        cg_heap_release_held_by_pools();
    CUresult result = real(pool, attribute, value);
    if (result == CUDA_SUCCESS)
        cg_memory_pool_correct(pool, attribute, value);
    return result;
}

CG_HOOK(cuMemPoolSetAttribute, , 11020, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
        (pool, attribute, value))
{
    CUresult result = real(pool, attribute, value);
    if (result == CUDA_SUCCESS && attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        cg_memory_pool_reset_high_mark(pool);
    return result;
}

/* These three are hooked only so that the quarantine gives way to them. */

CG_HOOK(cuArrayCreate, _v2, 3020, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR *shape), (array, shape))
{
    return real(array, shape);
}

CG_HOOK(cuArray3DCreate, _v2, 3020, (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape), (array, shape))
{
    return real(array, shape);
}

CG_HOOK(cuMipmappedArrayCreate, , 5000,
        (CUmipmappedArray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels), (array, shape, levels))
{
    return real(array, shape, levels);
}
