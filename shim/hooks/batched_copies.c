#include "shim/hooks/new_abis.h"
#include "shim/hooks/transfer.h"

#include <stdlib.h>

#if CUDA_VERSION >= 12080

/* With no memory for the spans, the batch goes unchecked. */
struct batch {
    struct cg_span *spans;
    size_t count;
};

static struct batch new_batch(size_t copies)
{
    struct cg_span *spans = copies ? calloc(copies, 2 * sizeof *spans) : NULL;
    return (struct batch){spans, spans ? 2 * copies : 0};
}

static void free_batch(struct batch *batch)
{
    free(batch->spans);
}

#define OWNED_BATCH __attribute__((cleanup(free_batch))) struct batch

static struct batch flat_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count)
{
    struct batch batch = new_batch(to && from && sizes ? count : 0);
    for (size_t index = 0; index < batch.count / 2; index++) {
        batch.spans[2 * index] = READS(from[index], sizes[index], false);
        batch.spans[2 * index + 1] = WRITES(to[index], sizes[index], false);
    }
    return batch;
}

static struct cg_span span_of_operand(const CUmemcpy3DOperand *operand, CUextent3D extent, enum cg_access access)
{
    struct cg_box box = {.width = extent.width, .height = extent.height, .depth = extent.depth};
    box.pitch = operand->op.ptr.rowLength ? operand->op.ptr.rowLength : extent.width;
    box.layer_height = operand->op.ptr.layerHeight ? operand->op.ptr.layerHeight : extent.height;
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_POINTER)
        return (struct cg_span){0};
    return cg_span_of_box(operand->op.ptr.ptr, box, access, false);
}

/* Beside an array the extent counts its elements; taking them for bytes checks the start of the range. */
static struct batch box_batch(const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count)
{
    struct batch batch = new_batch(copies ? count : 0);
    for (size_t index = 0; index < batch.count / 2; index++) {
        batch.spans[2 * index] = span_of_operand(&copies[index].src, copies[index].extent, CG_ACCESS_READ);
        batch.spans[2 * index + 1] = span_of_operand(&copies[index].dst, copies[index].extent, CG_ACCESS_WRITE);
    }
    return batch;
}

CG_STREAM_HOOK(cuMemcpyBatchAsync, , 12080, _ptsz,
               (CUdeviceptr * to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
                size_t *indices, size_t attribute_count, size_t *failed, CUstream stream),
               (to, from, sizes, count, attributes, indices, attribute_count, failed, stream))
{
    OWNED_BATCH batch = flat_batch(to, from, sizes, count);
    RETURN_CHECKED("cuMemcpyBatchAsync", batch.spans, batch.count, CG_STREAM(stream), false,
                   real(to, from, sizes, count, attributes, indices, attribute_count, failed, stream));
}

CG_STREAM_HOOK(cuMemcpy3DBatchAsync, , 12080, _ptsz,
               (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed, unsigned long long flags,
                CUstream stream),
               (count, copies, failed, flags, stream))
{
    OWNED_BATCH batch = box_batch(copies, count);
    RETURN_CHECKED("cuMemcpy3DBatchAsync", batch.spans, batch.count, CG_STREAM(stream), false,
                   real(count, copies, failed, flags, stream));
}

CG_STREAM_HOOK(cuMemcpyWithAttributesAsync, , 13020, _ptsz,
               (CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes *attributes, CUstream stream),
               (to, from, size, attributes, stream))
{
    OWNED_BATCH batch = flat_batch(&to, &from, &size, 1);
    RETURN_CHECKED("cuMemcpyWithAttributesAsync", batch.spans, batch.count, CG_STREAM(stream), false,
                   real(to, from, size, attributes, stream));
}

CG_STREAM_HOOK(cuMemcpy3DWithAttributesAsync, , 13020, _ptsz,
               (CUDA_MEMCPY3D_BATCH_OP * copy, unsigned long long flags, CUstream stream), (copy, flags, stream))
{
    OWNED_BATCH batch = box_batch(copy, 1);
    RETURN_CHECKED("cuMemcpy3DWithAttributesAsync", batch.spans, batch.count, CG_STREAM(stream), false,
                   real(copy, flags, stream));
}

/* An operand that isn't a pointer is an endpoint on the fabric, whose size we don't know. */
static struct batch fabric_batch(const CUDA_FABRIC_COPY_BATCH_OP *copies, size_t count)
{
    struct batch batch = new_batch(copies ? count : 0);
    for (size_t index = 0; index < batch.count / 2; index++) {
        const CUDA_FABRIC_COPY_BATCH_OP *copy = &copies[index];
        if (copy->src.type == CU_FABRIC_COPY_OPERAND_TYPE_POINTER)
            batch.spans[2 * index] = READS(copy->src.op.ptr.ptr, copy->size, false);
        if (copy->dst.type == CU_FABRIC_COPY_OPERAND_TYPE_POINTER)
            batch.spans[2 * index + 1] = WRITES(copy->dst.op.ptr.ptr, copy->size, false);
    }
    return batch;
}

CG_STREAM_HOOK(cuFabricCpyBatchAsync, , 13050, _ptsz,
               (size_t count, CUDA_FABRIC_COPY_BATCH_OP *copies, unsigned long long flags, CUstream stream),
               (count, copies, flags, stream))
{
    OWNED_BATCH batch = fabric_batch(copies, count);
    RETURN_CHECKED("cuFabricCpyBatchAsync", batch.spans, batch.count, CG_STREAM(stream), false,
                   real(count, copies, flags, stream));
}

#endif
#if CUDA_VERSION >= 13000

CG_STREAM_HOOK(cuMemcpyBatchAsync, _v2, 13000, _ptsz,
               (CUdeviceptr * to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
                size_t *indices, size_t attribute_count, CUstream stream),
               (to, from, sizes, count, attributes, indices, attribute_count, stream))
{
    OWNED_BATCH batch = flat_batch(to, from, sizes, count);
    RETURN_CHECKED("cuMemcpyBatchAsync", batch.spans, batch.count, CG_STREAM(stream), false,
                   real(to, from, sizes, count, attributes, indices, attribute_count, stream));
}

CG_STREAM_HOOK(cuMemcpy3DBatchAsync, _v2, 13000, _ptsz,
               (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags, CUstream stream),
               (count, copies, flags, stream))
{
    OWNED_BATCH batch = box_batch(copies, count);
    RETURN_CHECKED("cuMemcpy3DBatchAsync", batch.spans, batch.count, CG_STREAM(stream), false,
                   real(count, copies, flags, stream));
}

#endif
