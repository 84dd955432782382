/* Address ranges, and physical memory that the program maps into them. */
#include "tests/standin/driver/streams.h"

static CUresult check_whole_pages(uint64_t address, uint64_t size)
{
    return size > 0 && (address | size) % DEVICE_PAGE == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* The range is made of whole mappings. */
static CUresult check_mapped(uint64_t address, uint64_t size)
{
    TRY(check_whole_pages(address, size));
    for (uint64_t at = address; at < address + size; at += block_at(at)->size) {
        const struct block *block = block_at(at);
        if (!block || block->kind != BLOCK_MAPPED || block->address != at || at + block->size > address + size)
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

static bool has_mapping(uint64_t address, uint64_t size)
{
    for (uint64_t at = address; at < address + size; at += DEVICE_PAGE)
        if (block_at(at))
            return true;
    return false;
}

static void drop_reference(struct block *physical)
{
    if (--physical->references == 0)
        block_free(physical);
}

API(cuMemGetAllocationGranularity, , 10020, NEEDS_INIT, (size_t *)granularity, (const CUmemAllocationProp *)properties,
    (CUmemAllocationGranularity_flags)kind)
{
    *granularity = DEVICE_PAGE;
    return device_check(properties->location.id);
}

API(cuMemAddressReserve, , 10020, NEEDS_INIT, (CUdeviceptr *)address, (size_t)size, (size_t)alignment,
    (CUdeviceptr)hint, (unsigned long long)flags)
{
    TRY(check_whole_pages(0, size));
    struct block *range = block_reserve(BLOCK_RESERVED, size, alignment);
    if (!range)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = range->address;
    return CUDA_SUCCESS;
}

API(cuMemAddressFree, , 10020, NEEDS_INIT, (CUdeviceptr)address, (size_t)size)
{
    struct block *range = reservation_at(address);
    if (!range || range->address != address || range->size != size || has_mapping(address, size))
        return CUDA_ERROR_INVALID_VALUE;
    block_free(range);
    return CUDA_SUCCESS;
}

API(cuMemCreate, , 10020, NEEDS_INIT, (CUmemGenericAllocationHandle *)handle, (size_t)size,
    (const CUmemAllocationProp *)properties, (unsigned long long)flags)
{
    TRY(check_whole_pages(0, size));
    TRY(device_check(properties->location.id));
    struct block *physical = block_new(BLOCK_PHYSICAL, size, properties->location.id, NULL);
    if (!physical)
        return CUDA_ERROR_OUT_OF_MEMORY;
    physical->references = 1;
    handle_add(HANDLE_PHYSICAL, physical);
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

API(cuMemRelease, , 10020, NEEDS_INIT, (CUmemGenericAllocationHandle)handle)
{
    TRY(handle_require(HANDLE_PHYSICAL, host_view(handle)));
    handle_forget(host_view(handle));
    drop_reference(host_view(handle));
    return CUDA_SUCCESS;
}

API(cuMemMap, , 10020, NEEDS_INIT, (CUdeviceptr)address, (size_t)size, (size_t)offset,
    (CUmemGenericAllocationHandle)handle, (unsigned long long)flags)
{
    struct block *physical = host_view(handle);
    const struct block *range = reservation_at(address);
    TRY(handle_require(HANDLE_PHYSICAL, physical));
    TRY(check_whole_pages(address, size));
    if (!range || size > range->address + range->size - address || has_mapping(address, size))
        return CUDA_ERROR_INVALID_VALUE;
    if (offset != 0 || size != physical->size)
        return CUDA_ERROR_NOT_SUPPORTED;
    physical->references++;
    pages_map(address, size, physical);
    return CUDA_SUCCESS;
}

API(cuMemUnmap, , 10020, NEEDS_INIT, (CUdeviceptr)address, (size_t)size)
{
    TRY(check_mapped(address, size));
    for (uint64_t at = address; at < address + size;) {
        struct block *mapping = block_at(at);
        struct block *physical = mapping->physical;
        at += mapping->size;
        block_free(mapping);
        drop_reference(physical);
    }
    return CUDA_SUCCESS;
}

API(cuMemSetAccess, , 10020, NEEDS_INIT, (CUdeviceptr)address, (size_t)size, (const CUmemAccessDesc *)grants,
    (size_t)count)
{
    unsigned devices = 0;
    TRY(check_mapped(address, size));
    for (size_t i = 0; i < count; i++) {
        TRY(device_check(grants[i].location.id));
        if (grants[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE)
            devices |= 1U << grants[i].location.id;
    }
    pages_allow(address, size, devices);
    return CUDA_SUCCESS;
}
