/* What the tables for cuDNN's two interfaces share. */
#pragma once

#include "shim/extents/table.h"

#include <inttypes.h>

static struct cg_library library = {{NULL, "libcudnn.so.9"}, NULL, NULL};
#define EXPORTS(symbol) CG_VERSIONED_ENTRY_POINT(symbol, 1, "libcudnn.so.9")

struct tensor {
    int type, rank;
    int64_t dimensions[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
};

/* The types that are left out have several elements in a byte, or in a vector. */
static inline int64_t element_size(int type)
{
    static const uint8_t sizes[] = {
        [CUDNN_DATA_INT8] = 1,  [CUDNN_DATA_UINT8] = 1,    [CUDNN_DATA_FP8_E4M3] = 1, [CUDNN_DATA_FP8_E5M2] = 1,
        [CUDNN_DATA_HALF] = 2,  [CUDNN_DATA_BFLOAT16] = 2, [CUDNN_DATA_FLOAT] = 4,    [CUDNN_DATA_INT32] = 4,
        [CUDNN_DATA_INT64] = 8, [CUDNN_DATA_DOUBLE] = 8};
    return (unsigned)type < CG_COUNT(sizes) && sizes[type] ? sizes[type] : CG_DOUBT;
}

static inline int64_t tensor_bytes(const struct tensor *tensor)
{
    int64_t elements = tensor->rank > 0 ? 1 : CG_DOUBT;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements = tensor->dimensions[axis] > 0 ? strided(elements, tensor->strides[axis], tensor->dimensions[axis])
                                                : CG_DOUBT;
    return cg_times(elements, element_size(tensor->type));
}

/* `sizes` may be NULL. */
static inline void describe_tensor(struct cg_text *sizes, const struct tensor *tensor)
{
    for (int axis = 0; sizes && axis < tensor->rank; axis++)
        cg_text_printf(sizes, "%s%" PRId64, axis ? "x" : "dimensions=", tensor->dimensions[axis]);
    for (int axis = 0; sizes && axis < tensor->rank; axis++)
        cg_text_printf(sizes, "%s%" PRId64, axis ? "," : ", strides=", tensor->strides[axis]);
}
