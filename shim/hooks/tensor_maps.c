/* The hardware clips a tensor copy to its map, so the map is the only thing that can be out of bounds. */
#include "libguard/core/calls/copies.h"
#include "shim/hook.h"

/* 0 for a type that we don't know. */
static unsigned bits_of(CUtensorMapDataType type)
{
    /* In the order of the enumeration, whose last three, the packed types, older headers lack. */
    static const unsigned char bits[] = {8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6};
    return (size_t)type < CG_COUNT(bits) ? bits[type] : 0;
}

struct tensor {
    CUtensorMapDataType type;
    cuuint32_t rank;
    const void *address;
    const cuuint64_t *sizes, *strides;
    CUtensorMapInterleave interleave;
};

static CUresult check(CUresult result, const char *api, struct tensor tensor)
{
    if (result != CUDA_SUCCESS || tensor.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || !bits_of(tensor.type))
        return result;
    uint64_t extent = (tensor.sizes[0] * bits_of(tensor.type) + 7) / 8;
    for (cuuint32_t dimension = 1; dimension < tensor.rank; dimension++)
        extent += cg_min((tensor.sizes[dimension] - 1) * tensor.strides[dimension - 1], UINT64_MAX / 8);
    cg_range_check(api, CG_ACCESS_NONE, (uintptr_t)tensor.address, extent);
    return result;
}

#define TENSOR_PARAMETERS                                                                                \
    CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address, const cuuint64_t *sizes, \
        const cuuint64_t *strides
#define TENSOR_ARGUMENTS map, type, rank, address, sizes, strides
#define LAYOUT_PARAMETERS CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill
#define LAYOUT_ARGUMENTS swizzle, promotion, fill
#define TENSOR ((struct tensor){type, rank, address, sizes, strides, interleave})

CG_HOOK(cuTensorMapEncodeTiled, , 12000,
        (TENSOR_PARAMETERS, const cuuint32_t *box, const cuuint32_t *steps, CUtensorMapInterleave interleave,
         LAYOUT_PARAMETERS),
        (TENSOR_ARGUMENTS, box, steps, interleave, LAYOUT_ARGUMENTS))
{
    return check(real(TENSOR_ARGUMENTS, box, steps, interleave, LAYOUT_ARGUMENTS), "cuTensorMapEncodeTiled", TENSOR);
}

CG_HOOK(cuTensorMapEncodeIm2col, , 12000,
        (TENSOR_PARAMETERS, const int *lower, const int *upper, cuuint32_t channels, cuuint32_t pixels,
         const cuuint32_t *steps, CUtensorMapInterleave interleave, LAYOUT_PARAMETERS),
        (TENSOR_ARGUMENTS, lower, upper, channels, pixels, steps, interleave, LAYOUT_ARGUMENTS))
{
    return check(real(TENSOR_ARGUMENTS, lower, upper, channels, pixels, steps, interleave, LAYOUT_ARGUMENTS),
                 "cuTensorMapEncodeIm2col", TENSOR);
}

#if CUDA_VERSION >= 12080
CG_HOOK(cuTensorMapEncodeIm2colWide, , 12080,
        (TENSOR_PARAMETERS, int lower, int upper, cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
         CUtensorMapInterleave interleave, CUtensorMapIm2ColWideMode mode, LAYOUT_PARAMETERS),
        (TENSOR_ARGUMENTS, lower, upper, channels, pixels, steps, interleave, mode, LAYOUT_ARGUMENTS))
{
    return check(real(TENSOR_ARGUMENTS, lower, upper, channels, pixels, steps, interleave, mode, LAYOUT_ARGUMENTS),
                 "cuTensorMapEncodeIm2colWide", TENSOR);
}
#endif
