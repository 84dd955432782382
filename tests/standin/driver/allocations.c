/* Plain, pitched, managed and pinned allocations. */
#include "tests/standin/driver/streams.h"

#include <sys/mman.h>

static CUresult allocate(CUdeviceptr *address, size_t size, enum block_kind kind, struct heap *heap)
{
    if (!address || size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    struct block *block = block_new(kind, size, current_context()->device, heap);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    block->context = current_context();
    *address = block->address;
    return CUDA_SUCCESS;
}

API(cuMemAlloc, _v2, 3020, NEEDS_NO_CAPTURE, (CUdeviceptr *)address, (size_t)size)
{
    return allocate(address, size, BLOCK_DEVICE, &current_context()->plain);
}

/* The 32-bit ABI, which dlsym finds under the bare name. */
API(cuMemAlloc, , 2000, NEEDS_INIT, (unsigned *)address, (unsigned)size)
{
    return CUDA_ERROR_INVALID_CONTEXT;
}

API(cuMemAllocPitch, _v2, 3020, NEEDS_NO_CAPTURE, (CUdeviceptr *)address, (size_t *)pitch, (size_t)width,
    (size_t)height, (unsigned)element)
{
    size_t size = 0;
    if (!pitch || (element != 4 && element != 8 && element != 16))
        return CUDA_ERROR_INVALID_VALUE;
    *pitch = cg_round_up(width, SMALL_UNIT);
    return __builtin_mul_overflow(*pitch, height, &size) ? CUDA_ERROR_OUT_OF_MEMORY : on_cuMemAlloc_3020(address, size);
}

API(cuMemAllocManaged, , 6000, NEEDS_NO_CAPTURE, (CUdeviceptr *)address, (size_t)size, (unsigned)flags)
{
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        return CUDA_ERROR_INVALID_VALUE;
    return allocate(address, size, BLOCK_MANAGED, &current_context()->managed);
}

/* Waits for the device first, as the driver does. */
static CUresult release(uint64_t address, enum block_kind kind)
{
    struct block *block = block_at(address);
    if (!block || block->address != address || block->kind != kind)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t id = block->id;
    TRY(context_wait(block->context));
    block = block_at(address);
    if (!block || block->id != id)
        return CUDA_ERROR_INVALID_VALUE;
    block_free(block);
    return CUDA_SUCCESS;
}

API(cuMemFree, _v2, 3020, NEEDS_NO_CAPTURE, (CUdeviceptr)address)
{
    struct block *block = block_at(address);
    if (address == 0)
        return CUDA_SUCCESS;
    if (block && block->address == address && (block->kind == BLOCK_POOLED || block->kind == BLOCK_GRAPH))
        return pooled_free(block);
    return release(address, block && block->kind == BLOCK_MANAGED ? BLOCK_MANAGED : BLOCK_DEVICE);
}

API(cuMemGetInfo, _v2, 3020, NEEDS_CONTEXT, (size_t *)available, (size_t *)total)
{
    GIVE(available, device_memory_free(current_context()->device));
    GIVE(total, device_memory_total());
    return CUDA_SUCCESS;
}

static void adopt(enum block_kind kind, void *address, size_t size)
{
    struct block *block = block_on_host(kind, address, size);
    block->context = current_context();
    block->device = current_context()->device;
}

API(cuMemHostAlloc, , 2020, NEEDS_NO_CAPTURE, (void **)address, (size_t)size, (unsigned)flags)
{
    if (!address)
        return CUDA_ERROR_INVALID_VALUE;
    *address = NULL;
    if (size == 0)
        return CUDA_SUCCESS;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    adopt(BLOCK_PINNED, pages, size);
    *address = pages;
    return CUDA_SUCCESS;
}

API(cuMemAllocHost, _v2, 3020, NEEDS_NO_CAPTURE, (void **)address, (size_t)size)
{
    return on_cuMemHostAlloc_2020(address, size, 0);
}

API(cuMemFreeHost, , 2000, NEEDS_NO_CAPTURE, (void *)address)
{
    return address ? release((uintptr_t)address, BLOCK_PINNED) : CUDA_SUCCESS;
}

API(cuMemHostRegister, _v2, 6050, NEEDS_NO_CAPTURE, (void *)address, (size_t)size, (unsigned)flags)
{
    if (!address || size == 0 || arena_holds((uintptr_t)address))
        return CUDA_ERROR_INVALID_VALUE;
    if (host_blocks_overlap((uintptr_t)address, size))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    adopt(BLOCK_REGISTERED, address, size);
    return CUDA_SUCCESS;
}

API(cuMemHostUnregister, , 4000, NEEDS_NO_CAPTURE, (void *)address)
{
    if (!block_at((uintptr_t)address))
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    return release((uintptr_t)address, BLOCK_REGISTERED);
}

API(cuMemHostGetDevicePointer, _v2, 3020, NEEDS_CONTEXT, (CUdeviceptr *)address, (void *)host, (unsigned)flags)
{
    if (flags != 0 || !host_blocks_overlap((uintptr_t)host, 1))
        return CUDA_ERROR_INVALID_VALUE;
    *address = (uintptr_t)host;
    return CUDA_SUCCESS;
}
