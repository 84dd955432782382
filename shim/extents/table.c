#include "shim/extents/table.h"

#include <library_types.h>

struct cg_text *cg_judge_pointers(struct cg_call *call, const char *name, ptr array, int64_t batch,
                                  enum cg_access access, int64_t bytes)
{
    struct cg_operand operand = OPERAND(name, array, CG_ACCESS_READ, .contents = CG_POINTERS, .width = sizeof array,
                                        .target_size = (uint64_t)bytes, .target_access = access);
    return cg_call_judge(call, operand, bytes > 0 ? cg_times(batch, sizeof array) : bytes);
}

int64_t cg_size_of(int type)
{
    static const uint8_t sizes[] = {
        [CUDA_R_8I] = 1,  [CUDA_R_8U] = 1,  [CUDA_R_8F_E4M3] = 1, [CUDA_R_8F_E5M2] = 1, [CUDA_C_8I] = 2,
        [CUDA_C_8U] = 2,  [CUDA_R_16F] = 2, [CUDA_R_16BF] = 2,    [CUDA_C_16F] = 4,     [CUDA_C_16BF] = 4,
        [CUDA_R_32F] = 4, [CUDA_R_32I] = 4, [CUDA_R_32U] = 4,     [CUDA_C_32F] = 8,     [CUDA_R_64F] = 8,
        [CUDA_R_64I] = 8, [CUDA_R_64U] = 8, [CUDA_C_64F] = 16};
    return (unsigned)type < CG_COUNT(sizes) && sizes[type] ? sizes[type] : CG_DOUBT;
}

bool cg_is_nonzero(ptr scalar, int64_t size)
{
    /* Each half may end with a sign bit, as in a complex number. */
    uint8_t bits = 0;
    for (int64_t at = 0; scalar && at < size; at++)
        bits |= ((const uint8_t *)scalar)[at] & (at + 1 == size || at + 1 == size / 2 ? INT8_MAX : UINT8_MAX);
    return bits;
}
