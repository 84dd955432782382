/* Works out the range of memory that a tensor map spans. */
#include "libguard/core/calls/tensor_maps.h"
#include "shim/hook.h"

/* No buffer is this large. Triton's ragged maps are: their strides wrap around and cancel, so they have no real end. */
#define BOUNDLESS (1ULL << 44)

/* 0 for a type that we don't know. */
static unsigned bits_of(CUtensorMapDataType type)
{
    /* In the order of the enumeration, whose last three, the packed types, older headers lack. */
    static const unsigned char bits[] = {8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6};
    return (size_t)type < CG_COUNT(bits) ? bits[type] : 0;
}

struct tensor {
    const CUtensorMap *map;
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
    for (cuuint32_t dimension = 1; dimension < tensor.rank; dimension++) {
        uint64_t span;
        bool wraps = __builtin_mul_overflow(tensor.sizes[dimension] - 1, tensor.strides[dimension - 1], &span);
        extent += wraps ? BOUNDLESS : cg_min(span, BOUNDLESS);
    }
    if (extent < BOUNDLESS)
        cg_tensor_map_made(api, tensor.map, (uintptr_t)tensor.address, extent);
    return result;
}

#define TENSOR_PARAMETERS                                                                                \
    CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address, const cuuint64_t *sizes, \
        const cuuint64_t *strides
#define TENSOR_ARGUMENTS map, type, rank, address, sizes, strides
#define LAYOUT_PARAMETERS CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill
#define LAYOUT_ARGUMENTS swizzle, promotion, fill
#define TENSOR ((struct tensor){map, type, rank, address, sizes, strides, interleave})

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

CG_HOOK(cuTensorMapReplaceAddress, , 12000, (CUtensorMap * map, void *address), (map, address))
{
    uint64_t size = map ? cg_tensor_map_span(map).size : 0;
    CUresult result = real(map, address);
    if (result == CUDA_SUCCESS && size)
        cg_tensor_map_made("cuTensorMapReplaceAddress", map, (uintptr_t)address, size);
    return result;
}
