/* Copies and fills. Every form becomes a CUDA_MEMCPY3D or a CUDA_MEMSET_NODE_PARAMS, as in a graph. */
#include "tests/standin/driver/streams.h"

#include <string.h>

#define BLOCKING true
#define ASYNC false

/* One end of a copy. */
struct side {
    uint64_t start, pitch, slice, span;
    bool must_be_device;
};

static struct side side_of(const CUDA_MEMCPY3D *copy, CUmemorytype type, uint64_t base, uint64_t pitch, uint64_t rows,
                           const size_t origin[3])
{
    struct side side = {.pitch = pitch, .slice = pitch * rows, .must_be_device = type == CU_MEMORYTYPE_DEVICE};
    side.start = base + origin[0] + origin[1] * side.pitch + origin[2] * side.slice;
    side.span = (copy->Depth - 1) * side.slice + (copy->Height - 1) * side.pitch + copy->WidthInBytes;
    return side;
}

#define SIDE(copy, end)                                                                                         \
    side_of(copy, (copy)->end##MemoryType,                                                                      \
            (copy)->end##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->end##Host : (copy)->end##Device, \
            (copy)->end##Pitch, (copy)->end##Height,                                                            \
            (size_t[]){(copy)->end##XInBytes, (copy)->end##Y, (copy)->end##Z})

/* A range must stay in one block, or in mappings that touch. */
static CUresult check_range(uint64_t start, uint64_t span, bool must_be_device)
{
    const struct block *block = block_at(start);
    if (!block)
        return must_be_device || arena_holds(start) || start < HOST_PAGE ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    while (block && span > block->address + block->size - start) {
        const struct block *next = block->kind == BLOCK_MAPPED ? block_at(block->address + block->size) : NULL;
        block = next && next->kind == BLOCK_MAPPED ? next : NULL;
    }
    return block && block->kind != BLOCK_PHYSICAL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult check_side(const CUDA_MEMCPY3D *copy, struct side side)
{
    if ((copy->Height > 1 && side.pitch < copy->WidthInBytes) ||
        (copy->Depth > 1 && side.slice < side.pitch * copy->Height))
        return CUDA_ERROR_INVALID_VALUE;
    return check_range(side.start, side.span, side.must_be_device);
}

static bool is_empty(const CUDA_MEMCPY3D *copy)
{
    return copy->WidthInBytes == 0 || copy->Height == 0 || copy->Depth == 0;
}

CUresult copy_check(const CUDA_MEMCPY3D *copy)
{
    if (copy->srcMemoryType == CU_MEMORYTYPE_ARRAY || copy->dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (is_empty(copy))
        return CUDA_SUCCESS;
    TRY(check_side(copy, SIDE(copy, src)));
    return check_side(copy, SIDE(copy, dst));
}

/* The memory may have been freed since the call. */
static CUresult check_still_mapped(uint64_t start, uint64_t span)
{
    for (uint64_t at = cg_round_down(start, DEVICE_PAGE); arena_holds(at) && at < start + span; at += DEVICE_PAGE)
        if (!devices_can_touch(ALL_DEVICES, at))
            return CUDA_ERROR_ILLEGAL_ADDRESS;
    return CUDA_SUCCESS;
}

CUresult run_copy(const struct work *work)
{
    const CUDA_MEMCPY3D *copy = &work->copy;
    struct side from = SIDE(copy, src);
    struct side to = SIDE(copy, dst);
    if (work->bytes)
        from.start = (uintptr_t)work->bytes;
    TRY(check_still_mapped(from.start, from.span));
    TRY(check_still_mapped(to.start, to.span));
    for (size_t z = 0; z < copy->Depth; z++)
        for (size_t y = 0; y < copy->Height; y++)
            memmove(host_view(to.start + z * to.slice + y * to.pitch),
                    host_view(from.start + z * from.slice + y * from.pitch), copy->WidthInBytes);
    return CUDA_SUCCESS;
}

/* A pageable source is read at once, and a pageable target is written before the call returns. Otherwise even a
 * blocking copy waits only if the host can see one of its ends. */
static CUresult submit_copy(const CUDA_MEMCPY3D *copy, CUstream stream, bool blocking)
{
    TRY(stream_resolve(&stream));
    TRY(copy_check(copy));
    if (is_empty(copy))
        return CUDA_SUCCESS;
    if (blocking)
        TRY(stream->capture ? capture_refuse_wait(stream) : capture_refuse_legacy_use(stream));
    struct work work = {.kind = WORK_COPY, .copy = *copy};
    if (stream->capture)
        return stream_submit(stream, work);
    struct side from = SIDE(copy, src);
    const struct block *source = block_at(from.start);
    const struct block *target = block_at(SIDE(copy, dst).start);
    bool on_device = source && target && arena_holds(source->address) && arena_holds(target->address) &&
                     source->kind != BLOCK_MANAGED && target->kind != BLOCK_MANAGED;
    bool waits = !target || (blocking && !on_device);
    if (!source && !waits)
        work.bytes = copy_bytes(host_view(from.start), work.byte_count = from.span);
    TRY(stream_submit(stream, work));
    return waits ? stream_wait(stream) : CUDA_SUCCESS;
}

static CUresult submit_row(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from, size_t size,
                           CUstream stream, bool blocking)
{
    CUDA_MEMCPY3D copy = {
        .srcMemoryType = from_type, .dstMemoryType = to_type, .WidthInBytes = size, .Height = 1, .Depth = 1};
    if (from_type == CU_MEMORYTYPE_HOST)
        copy.srcHost = host_view(from);
    else
        copy.srcDevice = from;
    if (to_type == CU_MEMORYTYPE_HOST)
        copy.dstHost = host_view(to);
    else
        copy.dstDevice = to;
    return submit_copy(&copy, stream, blocking);
}

#define ROW_API(name, suffix, version, To, to_type, From, from_type)                                    \
    STREAM_API(name##Async, suffix, version, _ptsz, (To)to, (From)from, (size_t)size, (CUstream)stream) \
    {                                                                                                   \
        return submit_row(to_type, (uintptr_t)to, from_type, (uintptr_t)from, size, stream, ASYNC);     \
    }                                                                                                   \
    STREAM_API(name, suffix, version, _ptds, (To)to, (From)from, (size_t)size)                          \
    {                                                                                                   \
        return submit_row(to_type, (uintptr_t)to, from_type, (uintptr_t)from, size, NULL, BLOCKING);    \
    }

ROW_API(cuMemcpy, , 4000, CUdeviceptr, CU_MEMORYTYPE_UNIFIED, CUdeviceptr, CU_MEMORYTYPE_UNIFIED)
ROW_API(cuMemcpyHtoD, _v2, 3020, CUdeviceptr, CU_MEMORYTYPE_DEVICE, const void *, CU_MEMORYTYPE_HOST)
ROW_API(cuMemcpyDtoH, _v2, 3020, void *, CU_MEMORYTYPE_HOST, CUdeviceptr, CU_MEMORYTYPE_DEVICE)
ROW_API(cuMemcpyDtoD, _v2, 3020, CUdeviceptr, CU_MEMORYTYPE_DEVICE, CUdeviceptr, CU_MEMORYTYPE_DEVICE)

STREAM_API(cuMemcpyPeer, , 4000, _ptds, (CUdeviceptr)to, (CUcontext)to_context, (CUdeviceptr)from,
           (CUcontext)from_context, (size_t)size)
{
    return on_cuMemcpyDtoD_3020(to, from, size);
}

STREAM_API(cuMemcpyPeerAsync, , 4000, _ptsz, (CUdeviceptr)to, (CUcontext)to_context, (CUdeviceptr)from,
           (CUcontext)from_context, (size_t)size, (CUstream)stream)
{
    return on_cuMemcpyDtoDAsync_3020(to, from, size, stream);
}

#define SAME_END(copy, end)                                                                                       \
    .end##XInBytes = (copy)->end##XInBytes, .end##Y = (copy)->end##Y, .end##MemoryType = (copy)->end##MemoryType, \
    .end##Host = (copy)->end##Host, .end##Device = (copy)->end##Device, .end##Pitch = (copy)->end##Pitch

static CUresult submit_plane(const CUDA_MEMCPY2D *plane, CUstream stream, bool blocking)
{
    CUDA_MEMCPY3D copy = {SAME_END(plane, src), SAME_END(plane, dst), .WidthInBytes = plane->WidthInBytes,
                          .Height = plane->Height, .Depth = 1};
    return submit_copy(&copy, stream, blocking);
}

/* It has contexts where CUDA_MEMCPY3D has reserved fields. */
static CUresult submit_peer_box(const CUDA_MEMCPY3D_PEER *box, CUstream stream, bool blocking)
{
    CUDA_MEMCPY3D copy;
    _Static_assert(sizeof copy == sizeof *box, "the layouts match");
    return submit_copy(memcpy(&copy, box, sizeof copy), stream, blocking);
}

#define SHAPE_API(name, suffix, version, Shape, submit)                                     \
    STREAM_API(name##Async, suffix, version, _ptsz, (const Shape *)shape, (CUstream)stream) \
    {                                                                                       \
        return shape ? submit(shape, stream, ASYNC) : CUDA_ERROR_INVALID_VALUE;             \
    }                                                                                       \
    STREAM_API(name, suffix, version, _ptds, (const Shape *)shape)                          \
    {                                                                                       \
        return shape ? submit(shape, NULL, BLOCKING) : CUDA_ERROR_INVALID_VALUE;            \
    }

SHAPE_API(cuMemcpy2D, _v2, 3020, CUDA_MEMCPY2D, submit_plane)
SHAPE_API(cuMemcpy3D, _v2, 3020, CUDA_MEMCPY3D, submit_copy)
SHAPE_API(cuMemcpy3DPeer, , 4000, CUDA_MEMCPY3D_PEER, submit_peer_box)

STREAM_API(cuMemcpy2DUnaligned, _v2, 3020, _ptds, (const CUDA_MEMCPY2D *)plane)
{
    return on_cuMemcpy2D_3020(plane);
}

STREAM_API(cuMemcpyBatchAsync, _v2, 13000, _ptsz, (CUdeviceptr *)to, (CUdeviceptr *)from, (size_t *)sizes,
           (size_t)count, (void *)attributes, (size_t *)indices, (size_t)attribute_count, (CUstream)stream)
{
    for (size_t i = 0; i < count; i++) {
        TRY(check_range(to[i], sizes[i], false));
        TRY(check_range(from[i], sizes[i], false));
    }
    for (size_t i = 0; i < count; i++)
        TRY(on_cuMemcpyAsync_4000(to[i], from[i], sizes[i], stream));
    return CUDA_SUCCESS;
}

STREAM_API(cuMemcpyBatchAsync, , 12080, _ptsz, (CUdeviceptr *)to, (CUdeviceptr *)from, (size_t *)sizes, (size_t)count,
           (void *)attributes, (size_t *)indices, (size_t)attribute_count, (size_t *)failed, (CUstream)stream)
{
    GIVE(failed, SIZE_MAX);
    return on_cuMemcpyBatchAsync_13000(to, from, sizes, count, attributes, indices, attribute_count, stream);
}

static uint64_t fill_span(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return (fill->height - 1) * fill->pitch + fill->width * fill->elementSize;
}

CUresult fill_check(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    unsigned element = fill->elementSize;
    if ((element != 1 && element != 2 && element != 4) || fill->dst % element != 0 || fill->width > SIZE_MAX / element)
        return CUDA_ERROR_INVALID_VALUE;
    if (fill->height > 1 && (fill->pitch % element != 0 || fill->pitch < fill->width * element))
        return CUDA_ERROR_INVALID_VALUE;
    return check_range(fill->dst, fill_span(fill), true);
}

CUresult run_fill(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    size_t length = fill->width * fill->elementSize;
    TRY(check_still_mapped(fill->dst, fill_span(fill)));
    for (size_t y = 0; y < fill->height; y++) {
        char *row = host_view(fill->dst + y * fill->pitch);
        memcpy(row, &fill->value, fill->elementSize);
        for (size_t done = fill->elementSize; done < length; done *= 2)
            memcpy(row + done, row, cg_min(done, length - done));
    }
    return CUDA_SUCCESS;
}

static CUresult submit_fill(CUDA_MEMSET_NODE_PARAMS fill, CUstream stream, bool blocking)
{
    TRY(stream_resolve(&stream));
    if (fill.width == 0 || fill.height == 0)
        return CUDA_SUCCESS;
    TRY(fill_check(&fill));
    bool waits = blocking && (!arena_holds(fill.dst) || block_at(fill.dst)->kind == BLOCK_MANAGED);
    if (blocking && stream->capture)
        return capture_refuse_wait(stream);
    TRY(stream_submit(stream, (struct work){.kind = WORK_FILL, .fill = fill}));
    return waits ? stream_wait(stream) : CUDA_SUCCESS;
}

#define FILL(to, pitch, value, width, height) \
    ((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof(value), width, height})

#define FILL_API(bits)                                                                                         \
    STREAM_API(cuMemsetD##bits, _v2, 3020, _ptds, (CUdeviceptr)to, (uint##bits##_t)value, (size_t)count)       \
    {                                                                                                          \
        return submit_fill(FILL(to, 0, value, count, 1), NULL, BLOCKING);                                      \
    }                                                                                                          \
    STREAM_API(cuMemsetD##bits##Async, , 3020, _ptsz, (CUdeviceptr)to, (uint##bits##_t)value, (size_t)count,   \
               (CUstream)stream)                                                                               \
    {                                                                                                          \
        return submit_fill(FILL(to, 0, value, count, 1), stream, ASYNC);                                       \
    }                                                                                                          \
    STREAM_API(cuMemsetD2D##bits, _v2, 3020, _ptds, (CUdeviceptr)to, (size_t)pitch, (uint##bits##_t)value,     \
               (size_t)width, (size_t)height)                                                                  \
    {                                                                                                          \
        return submit_fill(FILL(to, pitch, value, width, height), NULL, BLOCKING);                             \
    }                                                                                                          \
    STREAM_API(cuMemsetD2D##bits##Async, , 3020, _ptsz, (CUdeviceptr)to, (size_t)pitch, (uint##bits##_t)value, \
               (size_t)width, (size_t)height, (CUstream)stream)                                                \
    {                                                                                                          \
        return submit_fill(FILL(to, pitch, value, width, height), stream, ASYNC);                              \
    }

FILL_API(8)
FILL_API(16)
FILL_API(32)
