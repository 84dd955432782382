#include "shim/hooks/transfer.h"

#define BETWEEN(source, destination) spans[0] = (source), spans[1] = (destination)

TRANSFER_HOOKS(cuMemcpy, , , 4000, true, (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size),
               BETWEEN(READS(from, size, false), WRITES(to, size, false)))
TRANSFER_HOOKS(cuMemcpyHtoD, _v2, _v2, 3020, true, (CUdeviceptr to, const void *from, size_t size), (to, from, size),
               BETWEEN(READS(from, size, false), WRITES(to, size, true)))
TRANSFER_HOOKS(cuMemcpyDtoH, _v2, _v2, 3020, true, (void *to, CUdeviceptr from, size_t size), (to, from, size),
               BETWEEN(READS(from, size, true), WRITES(to, size, false)))
TRANSFER_HOOKS(cuMemcpyDtoD, _v2, _v2, 3020, true, (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size),
               BETWEEN(READS(from, size, true), WRITES(to, size, true)))
TRANSFER_HOOKS(cuMemcpyPeer, , , 4000, true,
               (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size),
               (to, to_context, from, from_context, size), BETWEEN(READS(from, size, true), WRITES(to, size, true)))
TRANSFER_HOOKS(cuMemcpyHtoA, _v2, _v2, 3020, true, (CUarray to, size_t offset, const void *from, size_t size),
               (to, offset, from, size), spans[0] = READS(from, size, false))
TRANSFER_HOOKS(cuMemcpyAtoH, _v2, _v2, 3020, true, (void *to, CUarray from, size_t offset, size_t size),
               (to, from, offset, size), spans[0] = WRITES(to, size, false))

CG_STREAM_HOOK(cuMemcpyDtoA, _v2, 3020, _ptds, (CUarray to, size_t offset, CUdeviceptr from, size_t size),
               (to, offset, from, size))
{
    RETURN_CHECKED("cuMemcpyDtoA", &READS(from, size, true), 1, default_stream, true, real(to, offset, from, size));
}

CG_STREAM_HOOK(cuMemcpyAtoD, _v2, 3020, _ptds, (CUdeviceptr to, CUarray from, size_t offset, size_t size),
               (to, from, offset, size))
{
    RETURN_CHECKED("cuMemcpyAtoD", &WRITES(to, size, true), 1, default_stream, true, real(to, from, offset, size));
}

/* The three descriptions of a copy name these members alike. */
#define FLAT_MEMBERS(copy)                                                                            \
    .srcXInBytes = (copy)->srcXInBytes, .srcY = (copy)->srcY, .srcMemoryType = (copy)->srcMemoryType, \
    .srcHost = (copy)->srcHost, .srcDevice = (copy)->srcDevice, .srcPitch = (copy)->srcPitch,         \
    .dstXInBytes = (copy)->dstXInBytes, .dstY = (copy)->dstY, .dstMemoryType = (copy)->dstMemoryType, \
    .dstHost = (copy)->dstHost, .dstDevice = (copy)->dstDevice, .dstPitch = (copy)->dstPitch,         \
    .WidthInBytes = (copy)->WidthInBytes, .Height = (copy)->Height

static void describe_2d(const CUDA_MEMCPY2D *copy, struct cg_span spans[2])
{
    if (copy)
        cg_spans_of_copy(&(CUDA_MEMCPY3D){FLAT_MEMBERS(copy), .Depth = 1}, spans);
}

static void describe_3d_peer(const CUDA_MEMCPY3D_PEER *copy, struct cg_span spans[2])
{
    if (copy)
        cg_spans_of_copy(&(CUDA_MEMCPY3D){FLAT_MEMBERS(copy), .srcZ = copy->srcZ, .srcHeight = copy->srcHeight,
                                          .dstZ = copy->dstZ, .dstHeight = copy->dstHeight, .Depth = copy->Depth},
                         spans);
}

TRANSFER_HOOKS(cuMemcpy2D, _v2, _v2, 3020, true, (const CUDA_MEMCPY2D *copy), (copy), describe_2d(copy, spans))
TRANSFER_HOOKS(cuMemcpy3D, _v2, _v2, 3020, true, (const CUDA_MEMCPY3D *copy), (copy), cg_spans_of_copy(copy, spans))
TRANSFER_HOOKS(cuMemcpy3DPeer, , , 4000, true, (const CUDA_MEMCPY3D_PEER *copy), (copy), describe_3d_peer(copy, spans))

CG_STREAM_HOOK(cuMemcpy2DUnaligned, _v2, 3020, _ptds, (const CUDA_MEMCPY2D *copy), (copy))
{
    struct cg_span spans[2] = {{0}};
    describe_2d(copy, spans);
    RETURN_CHECKED("cuMemcpy2DUnaligned", spans, 2, default_stream, true, real(copy));
}

static struct cg_span filled(CUdeviceptr to, size_t pitch, unsigned element, size_t width, size_t height)
{
    return cg_span_of_fill(&(CUDA_MEMSET_NODE_PARAMS){
        .dst = to, .pitch = pitch, .elementSize = element, .width = width, .height = height});
}

TRANSFER_HOOKS(cuMemsetD8, _v2, , 3020, false, (CUdeviceptr to, unsigned char value, size_t count), (to, value, count),
               spans[0] = filled(to, 0, sizeof value, count, 1))
TRANSFER_HOOKS(cuMemsetD16, _v2, , 3020, false, (CUdeviceptr to, unsigned short value, size_t count),
               (to, value, count), spans[0] = filled(to, 0, sizeof value, count, 1))
TRANSFER_HOOKS(cuMemsetD32, _v2, , 3020, false, (CUdeviceptr to, unsigned value, size_t count), (to, value, count),
               spans[0] = filled(to, 0, sizeof value, count, 1))
TRANSFER_HOOKS(cuMemsetD2D8, _v2, , 3020, false,
               (CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height),
               (to, pitch, value, width, height), spans[0] = filled(to, pitch, sizeof value, width, height))
TRANSFER_HOOKS(cuMemsetD2D16, _v2, , 3020, false,
               (CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height),
               (to, pitch, value, width, height), spans[0] = filled(to, pitch, sizeof value, width, height))
TRANSFER_HOOKS(cuMemsetD2D32, _v2, , 3020, false,
               (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height),
               (to, pitch, value, width, height), spans[0] = filled(to, pitch, sizeof value, width, height))
