/* What the driver says about an address, and sharing a block with another process. */
#include "libguard/support/map.h"
#include "tests/standin/driver/streams.h"

#include <string.h>
#include <unistd.h>

/* The addresses of imported blocks, by their origin. */
static struct cg_map imports;

static const struct block *live_block_at(uint64_t address)
{
    const struct block *block = block_at(address);
    return block && !block->freed ? block : NULL;
}

size_t standin_allocation_size(CUdeviceptr address)
{
    pthread_mutex_lock(&driver_lock);
    const struct block *block = live_block_at(address);
    size_t size = block ? block->size : 0;
    pthread_mutex_unlock(&driver_lock);
    return size;
}

API(cuMemGetAddressRange, _v2, 3020, NEEDS_CONTEXT, (CUdeviceptr *)base, (size_t *)size, (CUdeviceptr)address)
{
    const struct block *block = live_block_at(address);
    if (!block)
        return CUDA_ERROR_NOT_FOUND;
    GIVE(base, block->address);
    GIVE(size, block->size);
    return CUDA_SUCCESS;
}

static CUresult answer_word(void *answer, uint32_t value)
{
    *(uint32_t *)answer = value;
    return CUDA_SUCCESS;
}

static CUresult answer_wide(void *answer, uint64_t value)
{
    *(uint64_t *)answer = value;
    return CUDA_SUCCESS;
}

/* `block` is all zeros for an unknown address. */
static CUresult describe(void *answer, CUpointer_attribute attribute, const struct block *block, uint64_t address)
{
    bool on_host = block->kind == BLOCK_PINNED || block->kind == BLOCK_REGISTERED;
    const struct block *range = block->kind == BLOCK_MAPPED ? reservation_at(address) : block;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return answer_wide(answer, (uintptr_t)block->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return answer_word(answer, !block->id ? 0 : on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return answer_wide(answer, block->id ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return answer_wide(answer, on_host || block->kind == BLOCK_MANAGED ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return answer_wide(answer, block->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return answer_word(answer, block->kind == BLOCK_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return answer_word(answer, (uint32_t)(block->id ? block->device : CU_DEVICE_INVALID));
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return answer_wide(answer, range->address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return answer_wide(answer, range->size);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return answer_wide(answer, cg_round_down(block->address, DEVICE_PAGE));
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return answer_wide(answer, cg_round_up(block->size, DEVICE_PAGE));
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return answer_wide(answer, (uintptr_t)block->pool);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

API(cuPointerGetAttribute, , 4000, NEEDS_INIT, (void *)answer, (CUpointer_attribute)attribute, (CUdeviceptr)address)
{
    const struct block *block = live_block_at(address);
    return block && answer ? describe(answer, attribute, block, address) : CUDA_ERROR_INVALID_VALUE;
}

API(cuPointerGetAttributes, , 7000, NEEDS_INIT, (unsigned)count, (CUpointer_attribute *)attributes, (void **)answers,
    (CUdeviceptr)address)
{
    static const struct block unknown;
    const struct block *block = live_block_at(address);
    for (unsigned i = 0; i < count; i++)
        TRY(describe(answers[i], attributes[i], block ? block : &unknown, address));
    return CUDA_SUCCESS;
}

API(cuIpcGetMemHandle, , 4010, NEEDS_CONTEXT, (CUipcMemHandle *)handle, (CUdeviceptr)address)
{
    const struct block *block = live_block_at(address);
    if (!block || block->kind != BLOCK_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    struct shared_block shared = block_export(block);
    memcpy(memset(handle, 0, sizeof *handle), &shared, sizeof shared);
    return CUDA_SUCCESS;
}

API(cuIpcOpenMemHandle, _v2, 11000, NEEDS_CONTEXT, (CUdeviceptr *)address, (CUipcMemHandle)handle, (unsigned)flags)
{
    struct shared_block shared;
    memcpy(&shared, &handle, sizeof shared);
    if (shared.process == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    uint64_t origin = (uint64_t)shared.process << 40 | shared.offset | 1;
    struct block *block = block_at((uintptr_t)cg_map_get(&imports, origin));
    if (!block || block->origin != origin) {
        block = block_import(&shared);
        if (!block)
            return CUDA_ERROR_INVALID_VALUE;
        block->origin = origin;
        block->context = current_context();
        block->device = block->context->device;
        pages_allow(block->address, block->size, 1U << block->device);
        MUST(cg_map_put(&imports, origin, host_view(block->address)));
    }
    block->references++;
    *address = block->address;
    return CUDA_SUCCESS;
}

API(cuIpcOpenMemHandle, , 4010, NEEDS_CONTEXT, (CUdeviceptr *)address, (CUipcMemHandle)handle, (unsigned)flags)
{
    return on_cuIpcOpenMemHandle_11000(address, handle, flags);
}

API(cuIpcCloseMemHandle, , 4010, NEEDS_CONTEXT, (CUdeviceptr)address)
{
    TRY(context_wait(current_context()));
    struct block *block = block_at(address);
    if (!block || block->kind != BLOCK_IMPORTED || block->address != address)
        return CUDA_ERROR_INVALID_VALUE;
    if (--block->references == 0)
        block_free(block);
    return CUDA_SUCCESS;
}
