/* Pinned memory, and the memory that we only take note of: registered, mapped, imported, and the variables of modules.
 */
#include "libguard/core/heap/foreign.h"
#include "libguard/core/heap/pinned.h"
#include "libguard/core/heap/quarantine.h"
#include "shim/driver_library.h"
#include "shim/hook.h"
#include "shim/hooks/old_abis.h"
#include "shim/pools/frameworks.h"

/* `call` asks for `raw_size` bytes. If there is no room for a guard zone, the buffer goes without. */
#define PINNED_BODY(flags, call)                                  \
    size_t raw_size = cg_pinned_raw_size(size, flags);            \
    CUresult result = call;                                       \
    if (result == CUDA_ERROR_OUT_OF_MEMORY && raw_size != size) { \
        raw_size = size;                                          \
        result = call;                                            \
    }                                                             \
    if (result == CUDA_SUCCESS)                                   \
        cg_pinned_add((uintptr_t)*address, size, raw_size);       \
    /* No amount of device memory would help. */                  \
    return cg_heap_needed(UINT64_MAX, result)

CG_HOOK(cuMemAllocHost, _v2, 3020, (void **address, size_t size), (address, size))
{
    PINNED_BODY(0, real(address, raw_size));
}

CG_HOOK(cuMemHostAlloc, , 2020, (void **address, size_t size, unsigned flags), (address, size, flags))
{
    PINNED_BODY(flags, real(address, raw_size, flags));
}

CG_HOOK(cuMemFreeHost, , 2000, (void *address), (address))
{
    cg_foreign_remove(CG_BLOCK_PINNED, (uintptr_t)address);
    CUresult result = real(address);
    if (result == CUDA_ERROR_INVALID_VALUE && address)
        cg_foreign_free_refused("cuMemFreeHost", (uintptr_t)address);
    return result;
}

#define REGISTER_HOOK(suffix, version)                                                                                \
    CG_HOOK(cuMemHostRegister, suffix, version, (void *address, size_t size, unsigned flags), (address, size, flags)) \
    {                                                                                                                 \
        CUresult result = real(address, size, flags);                                                                 \
        if (result == CUDA_SUCCESS)                                                                                   \
            cg_foreign_register((uintptr_t)address, size);                                                            \
        return result;                                                                                                \
    }

REGISTER_HOOK(, 4000)
REGISTER_HOOK(_v2, 6050)

CG_HOOK(cuMemHostUnregister, , 4000, (void *address), (address))
{
    cg_foreign_unregister((uintptr_t)address);
    return real(address);
}

CG_HOOK(cuMemCreate, , 10020,
        (CUmemGenericAllocationHandle * handle, size_t size, const CUmemAllocationProp *kind, unsigned long long flags),
        (handle, size, kind, flags))
{
    cg_frameworks_probe();
    return cg_heap_needed(size, real(handle, size, kind, flags));
}

CG_HOOK(cuMemMap, , 10020,
        (CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
         unsigned long long flags),
        (address, size, offset, handle, flags))
{
    CUresult result = real(address, size, offset, handle, flags);
    if (result == CUDA_SUCCESS)
        cg_foreign_map(address, size);
    return result;
}

CG_HOOK(cuMemUnmap, , 10020, (CUdeviceptr address, size_t size), (address, size))
{
    cg_foreign_unmap(address, size);
    return real(address, size);
}

CG_HOOK(cuExternalMemoryGetMappedBuffer, , 10000,
        (CUdeviceptr * address, CUexternalMemory memory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *buffer),
        (address, memory, buffer))
{
    CUresult result = real(address, memory, buffer);
    if (result == CUDA_SUCCESS)
        cg_foreign_add(CG_BLOCK_IMPORT, *address, buffer->size);
    return result;
}

CG_HOOK(cuMemPoolImportPointer, , 11020, (CUdeviceptr * address, CUmemoryPool pool, CUmemPoolPtrExportData *shared),
        (address, pool, shared))
{
    CUresult result = real(address, pool, shared);
    CUdeviceptr base;
    size_t size;
    if (result == CUDA_SUCCESS && cg_driver_table()->cuMemGetAddressRange(&base, &size, *address) == CUDA_SUCCESS &&
        base == *address)
        cg_foreign_add(CG_BLOCK_IMPORT, base, size);
    return result;
}

CG_HOOK(cuTexObjectCreate, , 5000,
        (CUtexObject * texture, const CUDA_RESOURCE_DESC *source, const CUDA_TEXTURE_DESC *settings,
         const CUDA_RESOURCE_VIEW_DESC *view),
        (texture, source, settings, view))
{
    CUresult result = real(texture, source, settings, view);
    if (result == CUDA_SUCCESS)
        cg_texture_created(*texture, source->resType == CU_RESOURCE_TYPE_LINEAR    ? source->res.linear.devPtr
                                     : source->resType == CU_RESOURCE_TYPE_PITCH2D ? source->res.pitch2D.devPtr
                                                                                   : 0);
    return result;
}

static CUresult found_global(CUresult result, const void *handle, const char *name, CUdeviceptr *address_wanted,
                             CUdeviceptr address, size_t *size_wanted, size_t size)
{
    if (result != CUDA_SUCCESS)
        return result;
    cg_foreign_add_global(handle, name, address, size);
    if (address_wanted)
        *address_wanted = address;
    if (size_wanted)
        *size_wanted = size;
    return result;
}

/* The program may ask for the address or the size alone, and we need both. */
#define GLOBAL_BODY(handle)                                \
    CUdeviceptr address = 0;                               \
    size_t size = 0;                                       \
    if (!address_wanted && !size_wanted)                   \
        return real(NULL, NULL, handle, name);             \
    CUresult result = real(&address, &size, handle, name); \
    return found_global(result, handle, name, address_wanted, address, size_wanted, size)

CG_HOOK(cuModuleGetGlobal, _v2, 3020,
        (CUdeviceptr * address_wanted, size_t *size_wanted, CUmodule module, const char *name),
        (address_wanted, size_wanted, module, name))
{
    GLOBAL_BODY(module);
}

CG_HOOK(cuLibraryGetGlobal, , 12000,
        (CUdeviceptr * address_wanted, size_t *size_wanted, CUlibrary library, const char *name),
        (address_wanted, size_wanted, library, name))
{
    GLOBAL_BODY(library);
}
