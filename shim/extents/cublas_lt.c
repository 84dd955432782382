/* cublasLtMatmul. Its sizes are in descriptors, which the library's getters read for us. */
#include "shim/extents/table.h"

#include <inttypes.h>
#include <library_types.h>
#include <limits.h>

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

/* Epilogues are sets of bits. The header names these two only as parts of others. */
enum {
    WITH_AUXILIARY = CUBLASLT_EPILOGUE_RELU_AUX & ~CUBLASLT_EPILOGUE_RELU,
    WITH_BIAS_GRADIENT = CUBLASLT_EPILOGUE_DRELU_BGRAD & ~CUBLASLT_EPILOGUE_DRELU,
    WRITES_BIAS = WITH_BIAS_GRADIENT | CUBLASLT_EPILOGUE_BGRADA | CUBLASLT_EPILOGUE_BGRADB,
    KNOWN_EPILOGUES = CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU | CUBLASLT_EPILOGUE_BIAS |
                      CUBLASLT_EPILOGUE_GELU | CUBLASLT_EPILOGUE_DRELU | CUBLASLT_EPILOGUE_DGELU | WRITES_BIAS,
};

/* An epilogue's buffer has the result's type by default, with exceptions where the types are mixed. */
static int64_t element_size(int32_t type, const struct layout *input, const struct layout *result)
{
    return cg_size_of(type < 0 && input->type == result->type && cg_size_of(input->type) > 1 ? result->type : type);
}

static void check_bias(struct cg_call *call, ptr matmul, uint32_t epilogue, const struct layout *input,
                       const struct layout *result)
{
    ptr bias;
    int32_t type;
    int64_t stride = 0, length = epilogue == CUBLASLT_EPILOGUE_BGRADB ? result->columns : result->rows;
    ONLY_IF(OF_MATMUL(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias) &&
            OF_MATMUL(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, type) &&
            (result->batch == 1 || OF_MATMUL(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, stride)));
    DESCRIBED(OPERAND("bias", bias, epilogue & WRITES_BIAS ? CG_ACCESS_WRITE : CG_ACCESS_READ),
              cg_times(element_size(type, input, result), strided(length, stride, result->batch)),
              "the %s of D=%" PRId64 ", batch count=%d, batch stride=%" PRId64,
              epilogue == CUBLASLT_EPILOGUE_BGRADB ? "columns" : "rows", length, result->batch, stride);
}

/* It has the result's shape, and for ReLU one bit for each element. The forward pass writes it. */
static void check_auxiliary(struct cg_call *call, ptr matmul, uint32_t epilogue, const struct layout *input,
                            const struct layout *result)
{
    ptr buffer;
    int32_t type;
    int64_t leading, stride = 0;
    /* With inputs of 8 bits, it has a scale and a maximum of its own. */
    ONLY_IF(cg_size_of(input->type) > 1 && OF_MATMUL(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, buffer) &&
            OF_MATMUL(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, leading) &&
            OF_MATMUL(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, type) &&
            (result->batch == 1 || OF_MATMUL(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, stride)));
    bool is_forward = epilogue & (CUBLASLT_EPILOGUE_RELU | CUBLASLT_EPILOGUE_GELU);
    bool is_mask = epilogue & (CUBLASLT_EPILOGUE_RELU | CUBLASLT_EPILOGUE_DRELU) & ~(uint32_t)WITH_AUXILIARY;
    int64_t elements = strided(matrix(result->rows, result->columns, leading), stride, result->batch);
    ONLY_IF(elements > 0);
    DESCRIBED(OPERAND("epilogue_aux", buffer, is_forward ? CG_ACCESS_WRITE : CG_ACCESS_READ),
              is_mask ? (elements - 1) / CHAR_BIT + 1 : cg_times(element_size(type, input, result), elements),
              "the rows of D=%" PRId64 ", cols=%" PRId64 ", aux ld=%" PRId64
              ", batch count=%d, aux batch stride=%" PRId64,
              result->rows, result->columns, leading, result->batch, stride);
}

static void check_epilogue(struct cg_call *call, ptr matmul, const struct layout *input, const struct layout *result)
{
    uint32_t epilogue;
    ONLY_IF(OF_MATMUL(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue) && !(epilogue & ~(uint32_t)KNOWN_EPILOGUES));
    bool has_bias = epilogue & (CUBLASLT_EPILOGUE_BIAS | WRITES_BIAS), has_auxiliary = epilogue & WITH_AUXILIARY;
    ONLY_IF(result->order == CUBLASLT_ORDER_COL || !(has_bias || has_auxiliary));
    if (has_bias)
        check_bias(call, matmul, epilogue, input, result);
    if (has_auxiliary)
        check_auxiliary(call, matmul, epilogue, input, result);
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
