/* Calls that speak of a whole allocation, and must not show its padding. */
#include "libguard/core/heap/sharing.h"
#include "shim/hook.h"
#include "shim/hooks/old_abis.h"

CG_HOOK(cuMemGetAddressRange, _v2, 3020, (CUdeviceptr * base, size_t *size, CUdeviceptr address), (base, size, address))
{
    struct cg_view view = cg_view_of(address);
    CUresult result = real(base, size, view.address);
    if (result == CUDA_SUCCESS && view.is_padded && base)
        *base = view.start;
    if (result == CUDA_SUCCESS && view.is_padded && size)
        *size = view.size;
    return result;
}

static void correct(struct cg_view view, uint64_t address, CUpointer_attribute attribute, void *value)
{
    /* Of an address that it doesn't know, the driver may echo the one that it was given. */
    if (view.address != address) {
        if ((attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER || attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) &&
            *(CUdeviceptr *)value == view.address)
            *(CUdeviceptr *)value = address;
    } else if (view.is_padded && attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) {
        *(CUdeviceptr *)value = view.start;
    } else if (view.is_padded && attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) {
        *(size_t *)value = view.size;
    }
}

CG_HOOK(cuPointerGetAttribute, , 4000, (void *value, CUpointer_attribute attribute, CUdeviceptr address),
        (value, attribute, address))
{
    struct cg_view view = cg_view_of(address);
    CUresult result = real(value, attribute, view.address);
    if (result == CUDA_SUCCESS)
        correct(view, address, attribute, value);
    return result;
}

CG_HOOK(cuPointerGetAttributes, , 7000,
        (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address),
        (count, attributes, values, address))
{
    struct cg_view view = cg_view_of(address);
    CUresult result = real(count, attributes, values, view.address);
    for (unsigned index = 0; result == CUDA_SUCCESS && index < count; index++)
        correct(view, address, attributes[index], values[index]);
    return result;
}

/* Managed memory is attached as a whole, by its start, with a length of 0 or all of it. */
CG_STREAM_HOOK(cuStreamAttachMemAsync, , 6000, _ptsz,
               (CUstream stream, CUdeviceptr address, size_t length, unsigned flags), (stream, address, length, flags))
{
    struct cg_view view = cg_view_of(address);
    if (view.is_padded && address == view.start && (!length || length == view.size))
        return real(stream, view.raw, 0, flags);
    return real(stream, view.address, length, flags);
}

CG_HOOK(cuIpcGetMemHandle, , 4010, (CUipcMemHandle * handle, CUdeviceptr address), (handle, address))
{
    return cg_ipc_export(handle, address, real);
}

#define OPEN_HOOK(suffix, version)                                                                               \
    CG_HOOK(cuIpcOpenMemHandle, suffix, version, (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags), \
            (address, handle, flags))                                                                            \
    {                                                                                                            \
        CUresult result = real(address, handle, flags);                                                          \
        if (result == CUDA_SUCCESS)                                                                              \
            *address = cg_ipc_opened(*address);                                                                  \
        return result;                                                                                           \
    }

OPEN_HOOK(, 4010)
OPEN_HOOK(_v2, 11000)

CG_HOOK(cuIpcCloseMemHandle, , 4010, (CUdeviceptr address), (address))
{
    return real(cg_ipc_closing(address));
}
