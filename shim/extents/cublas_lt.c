/* cublasLtMatmul. Its sizes are in descriptors, which the library's getters read for us. */
#include "shim/extents/table.h"

#include <inttypes.h>
#include <library_types.h>

static struct cg_library library = {{NULL, "libcublasLt.so.12", "libcublasLt.so.13"}, NULL, NULL};
#define EXPORTS(symbol) \
    CG_VERSIONED_ENTRY_POINT(symbol, 1, "libcublasLt.so.12") CG_VERSIONED_ENTRY_POINT(symbol, 2, "libcublasLt.so.13")

/* A getter that fails leaves the variable as it was. So an attribute that an older release lacks keeps its default. */
#define GET(getter, descriptor, attribute, variable) \
    CG_ASK(call, getter, descriptor, attribute, &(variable), sizeof(variable), &(size_t){0})
#define OF_LAYOUT(attribute, variable) \
    GET(cublasLtMatrixLayoutGetAttribute, descriptor, CUBLASLT_MATRIX_LAYOUT_##attribute, variable)
#define OF_MATMUL(attribute, variable) GET(cublasLtMatmulDescGetAttribute, matmul, attribute, variable)

struct layout {
    int32_t type, order, batch;
    int64_t rows, columns, leading, stride;
    int64_t bytes; /* or a doubt */
};

static struct layout read_layout(struct cg_call *call, ptr descriptor)
{
    struct layout layout = {.bytes = CG_DOUBT};
    int32_t batch_mode = 0;
    int64_t plane_offset = 0;
    if (!OF_LAYOUT(TYPE, layout.type) || !OF_LAYOUT(ORDER, layout.order) || !OF_LAYOUT(ROWS, layout.rows) ||
        !OF_LAYOUT(COLS, layout.columns) || !OF_LAYOUT(LD, layout.leading) || !OF_LAYOUT(BATCH_COUNT, layout.batch) ||
        (layout.batch > 1 && !OF_LAYOUT(STRIDED_BATCH_OFFSET, layout.stride)))
        return layout;
    (void)OF_LAYOUT(BATCH_MODE, batch_mode);
    if (layout.type != CUDA_R_16F && layout.type != CUDA_R_16BF && layout.type != CUDA_R_32F)
        (void)OF_LAYOUT(PLANE_OFFSET, plane_offset);
    if (batch_mode || plane_offset || layout.rows <= 0 || layout.columns <= 0 || layout.batch <= 0)
        return layout;
    int64_t one = layout.order == CUBLASLT_ORDER_COL   ? matrix(layout.rows, layout.columns, layout.leading)
                  : layout.order == CUBLASLT_ORDER_ROW ? matrix(layout.columns, layout.rows, layout.leading)
                                                       : CG_DOUBT;
    layout.bytes = cg_times(cg_size_of(layout.type), strided(one, layout.stride, layout.batch));
    return layout;
}

static void touch(struct cg_call *call, struct cg_operand operand, const struct layout *layout)
{
    DESCRIBED(operand, layout->bytes,
              "its layout: rows=%" PRId64 ", cols=%" PRId64 ", ld=%" PRId64 ", batch count=%d, batch stride=%" PRId64,
              layout->rows, layout->columns, layout->leading, layout->batch, layout->stride);
}

static void check_epilogue(struct cg_call *call, ptr matmul, const struct layout *input, const struct layout *result)
{
    uint32_t epilogue;
    ONLY_IF(OF_MATMUL(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue) &&
            !(epilogue & ~(uint32_t)(CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU | CUBLASLT_EPILOGUE_BIAS |
                                     CUBLASLT_EPILOGUE_GELU)));
    if (!(epilogue & CUBLASLT_EPILOGUE_BIAS))
        return;
    ptr bias;
    int32_t type;
    int64_t stride = 0;
    ONLY_IF(result->order == CUBLASLT_ORDER_COL && OF_MATMUL(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias) &&
            OF_MATMUL(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, type) &&
            (result->batch == 1 || OF_MATMUL(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, stride)));
    /* The bias has the result's type by default, with exceptions where the types are mixed. */
    int64_t size =
        cg_size_of(type < 0 && input->type == result->type && cg_size_of(input->type) > 1 ? result->type : type);
    DESCRIBED(OPERAND("bias", bias, CG_ACCESS_READ), cg_times(size, strided(result->rows, stride, result->batch)),
              "the rows of D=%" PRId64 ", batch count=%d, batch stride=%" PRId64, result->rows, result->batch, stride);
}

/* `length` is that of the scales if they are a vector. */
static void check_scale(struct cg_call *call, ptr matmul, const char *name, int pointer_attribute, int mode_attribute,
                        int64_t length)
{
    ptr scale = 0;
    int32_t mode = CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
    if (!OF_MATMUL(pointer_attribute, scale) || !scale)
        return;
    (void)OF_MATMUL(mode_attribute, mode);
    int64_t floats = mode == CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F      ? 1
                     : mode == CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F ? length
                                                                          : CG_DOUBT;
    DESCRIBED(OPERAND(name, scale, CG_ACCESS_READ), cg_times(floats, sizeof(float)), "scale mode=%d, length=%" PRId64,
              mode, floats);
}

#define SCALE(matrix, length)                                                                  \
    check_scale(call, matmul, #matrix "_scale", CUBLASLT_MATMUL_DESC_##matrix##_SCALE_POINTER, \
                CUBLASLT_MATMUL_DESC_##matrix##_SCALE_MODE, length)

/* Only 8-bit inputs can have scales. Those of C and D count only if these have 8 bits too. */
static void check_scales(struct cg_call *call, ptr matmul, const struct layout *addend, const struct layout *result)
{
    SCALE(A, result->rows);
    SCALE(B, result->columns);
    if (addend && cg_size_of(addend->type) == 1)
        SCALE(C, CG_DOUBT);
    if (cg_size_of(result->type) != 1)
        return;
    SCALE(D, CG_DOUBT);
    ptr largest = 0, block_scales = 0;
    (void)OF_MATMUL(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, largest);
    cg_call_judge(call, OPERAND("D_amax", largest, CG_ACCESS_WRITE), largest ? (int64_t)sizeof(float) : 0);
    (void)OF_MATMUL(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER, block_scales);
    ONLY_IF(!block_scales);
}

ROW(matmul, (ptr lightHandle, ptr computeDesc, ptr alpha, ptr A, ptr Adesc, ptr B, ptr Bdesc, ptr beta, ptr C,
             ptr Cdesc, ptr D, ptr Ddesc, ptr algo, ptr workspace, wide workspaceSizeInBytes, ptr stream))
{
    ptr matmul = computeDesc;
    int32_t mode, scale_type;
    ONLY_IF(OF_MATMUL(CUBLASLT_MATMUL_DESC_POINTER_MODE, mode) && mode == CUBLAS_POINTER_MODE_HOST &&
            OF_MATMUL(CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale_type));
    struct layout left = read_layout(call, Adesc), right = read_layout(call, Bdesc), result = read_layout(call, Ddesc);
    ONLY_IF(left.bytes > 0 && right.bytes > 0 && result.bytes > 0 && left.batch <= result.batch &&
            right.batch <= result.batch && cg_is_nonzero(alpha, cg_size_of(scale_type)));
    touch(call, OPERAND("A", A, CG_ACCESS_READ), &left);
    touch(call, OPERAND("B", B, CG_ACCESS_READ), &right);
    touch(call, OPERAND("D", D, CG_ACCESS_WRITE), &result);
    bool adds = cg_is_nonzero(beta, cg_size_of(scale_type));
    struct layout addend = adds && Cdesc != Ddesc ? read_layout(call, Cdesc) : result;
    if (adds && (C != D || Cdesc != Ddesc))
        touch(call, OPERAND("C", C, CG_ACCESS_READ), &addend);
    check_epilogue(call, matmul, &left, &result);
    if (cg_size_of(left.type) == 1)
        check_scales(call, matmul, adds ? &addend : NULL, &result);
    OPTIONAL(WRITE_AS, workspace, 1, workspaceSizeInBytes);
}
FUNCTION(matmul, cublasLtMatmul);
