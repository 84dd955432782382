/* Texture objects for linear memory with one 32-bit channel. Handles are small numbers, and are reused at once. */
#include "tests/standin/driver/memory.h"

#define MAX_TEXTURES 64U

static struct {
    uint64_t address, texels;
    bool is_live;
} textures[MAX_TEXTURES];

API(cuTexObjectCreate, , 5000, NEEDS_CONTEXT, (CUtexObject *)handle, (const CUDA_RESOURCE_DESC *)resource,
    (const CUDA_TEXTURE_DESC *)sampling, (const CUDA_RESOURCE_VIEW_DESC *)view)
{
    if (resource->resType != CU_RESOURCE_TYPE_LINEAR || resource->res.linear.numChannels != 1 ||
        resource->res.linear.format != CU_AD_FORMAT_UNSIGNED_INT32)
        return CUDA_ERROR_NOT_SUPPORTED;
    for (CUtexObject slot = 1; slot < MAX_TEXTURES; slot++) {
        if (!textures[slot].is_live) {
            textures[slot].address = resource->res.linear.devPtr;
            textures[slot].texels = resource->res.linear.sizeInBytes / sizeof(uint32_t);
            textures[slot].is_live = true;
            *handle = slot;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

API(cuTexObjectDestroy, , 5000, NEEDS_CONTEXT, (CUtexObject)handle)
{
    if (handle >= MAX_TEXTURES || !textures[handle].is_live)
        return CUDA_ERROR_INVALID_VALUE;
    textures[handle].is_live = false;
    return CUDA_SUCCESS;
}

uint64_t texel_address(uint64_t handle, uint32_t index)
{
    return handle < MAX_TEXTURES && index < textures[handle].texels
               ? textures[handle].address + index * sizeof(uint32_t)
               : 0;
}
