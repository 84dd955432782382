/* cuSPARSE's generic interface. Its buffers and sizes are in descriptors, which the library's getters read for us. */
#include "shim/extents/table.h"

#include <inttypes.h>

static struct cg_library library = {{NULL, "libcusparse.so.12"}, "cusparseGetStream", NULL};
#define EXPORTS(symbol) CG_VERSIONED_ENTRY_POINT(symbol, 1, "libcusparse.so.12")

/* A finding names an array as the parameter and its part. */
enum part { VALUES, ROW_OFFSETS, COLUMN_OFFSETS, ROW_INDICES, COLUMN_INDICES, PART_COUNT };
#define PARTS(parameter)                                                                                \
    (const char *const[PART_COUNT])                                                                     \
    {                                                                                                   \
#parameter ".values", #parameter ".rowOffsets", #parameter ".colOffsets", #parameter ".rowInd", \
            #parameter ".colInd"                                                                        \
    }

struct sparse {
    int64_t rows, columns, nonzeros;
    ptr major, minor, values; /* `major` has the offsets, or the row indices of coordinates */
    int major_type, minor_type, base, value_type;
};

#define SIZES_OF(sparse)                                                                             \
    "rows=%" PRId64 ", cols=%" PRId64 ", nnz=%" PRId64 ", base=%d", (sparse).rows, (sparse).columns, \
        (sparse).nonzeros, (sparse).base

static int64_t index_size(int type)
{
    return type == CUSPARSE_INDEX_32I ? 4 : type == CUSPARSE_INDEX_64I ? 8 : CG_DOUBT;
}

/* Checks an array of indices, each of which must be one of `choices`, or only its extent if the call writes it. */
static void indices(struct cg_call *call, const struct sparse *sparse, struct cg_operand operand, int type,
                    int64_t length, int64_t choices)
{
    if (operand.span.access == CG_ACCESS_READ)
        operand = INDICES(operand.name, operand.span.address, (uint32_t)index_size(type), sparse->base,
                          choices - 1 + sparse->base);
    DESCRIBED(operand, cg_times(index_size(type), length), SIZES_OF(*sparse));
}

static bool read_sparse(struct cg_call *call, ptr descriptor, int format, struct sparse *to)
{
    if (format == CUSPARSE_FORMAT_COO) {
        bool is_read = CG_ASK(call, cusparseConstCooGet, descriptor, &to->rows, &to->columns, &to->nonzeros, &to->major,
                              &to->minor, &to->values, &to->major_type, &to->base, &to->value_type);
        to->minor_type = to->major_type;
        return is_read;
    }
#define COMPRESSED(getter)                                                                                        \
    CG_ASK(call, getter, descriptor, &to->rows, &to->columns, &to->nonzeros, &to->major, &to->minor, &to->values, \
           &to->major_type, &to->minor_type, &to->base, &to->value_type)
    return format == CUSPARSE_FORMAT_CSR ? COMPRESSED(cusparseConstCsrGet)
                                         : format == CUSPARSE_FORMAT_CSC && COMPRESSED(cusparseConstCscGet);
}

/* Each row of blocks has the same number of them, and a column of -1 marks one that is only padding. */
static bool blocked_ell(struct cg_call *call, ptr descriptor, const char *const *names, enum cg_access of_values)
{
    int64_t rows, columns, block, kept_columns;
    ptr block_columns, values;
    int index_type, base, value_type;
    if (!CG_ASK(call, cusparseConstBlockedEllGet, descriptor, &rows, &columns, &block, &kept_columns, &block_columns,
                &values, &index_type, &base, &value_type) ||
        rows <= 0 || columns <= 0 || block <= 0 || kept_columns <= 0 || rows % block || columns % block ||
        kept_columns % block)
        return false;
#define ELL_SIZES \
    "rows=%" PRId64 ", cols=%" PRId64 ", ellBlockSize=%" PRId64 ", ellCols=%" PRId64, rows, columns, block, kept_columns
    DESCRIBED(
        INDICES(names[COLUMN_INDICES], block_columns, (uint32_t)index_size(index_type), -1, columns / block - 1 + base),
        cg_times(index_size(index_type), cg_times(rows / block, kept_columns / block)), ELL_SIZES);
    DESCRIBED(OPERAND(names[VALUES], values, of_values), cg_times(cg_size_of(value_type), cg_times(rows, kept_columns)),
              ELL_SIZES);
    return true;
}

/* False if the call may touch nothing else. No getter gives a batch's strides, so batches aren't checked. */
static bool sparse_matrix(struct cg_call *call, ptr descriptor, const char *const *names, enum cg_access of_indices,
                          enum cg_access of_values)
{
    int format, batch;
    struct sparse sparse = {0};
    if (!CG_ASK(call, cusparseSpMatGetFormat, descriptor, &format))
        return false;
    if (format == CUSPARSE_FORMAT_BLOCKED_ELL)
        return blocked_ell(call, descriptor, names, of_values);
    if (!read_sparse(call, descriptor, format, &sparse) ||
        !CG_ASK(call, cusparseSpMatGetStridedBatch, descriptor, &batch) || batch > 1 || sparse.nonzeros <= 0 ||
        sparse.rows <= 0 || sparse.columns <= 0)
        return false;
    bool by_column = format == CUSPARSE_FORMAT_CSC;
    if (format == CUSPARSE_FORMAT_COO)
        indices(call, &sparse, OPERAND(names[ROW_INDICES], sparse.major, of_indices), sparse.major_type,
                sparse.nonzeros, sparse.rows);
    else
        indices(call, &sparse, OPERAND(names[by_column ? COLUMN_OFFSETS : ROW_OFFSETS], sparse.major, of_indices),
                sparse.major_type, cg_plus(by_column ? sparse.columns : sparse.rows, 1), cg_plus(sparse.nonzeros, 1));
    indices(call, &sparse, OPERAND(names[by_column ? ROW_INDICES : COLUMN_INDICES], sparse.minor, of_indices),
            sparse.minor_type, sparse.nonzeros, by_column ? sparse.rows : sparse.columns);
    DESCRIBED(OPERAND(names[VALUES], sparse.values, of_values),
              cg_times(cg_size_of(sparse.value_type), sparse.nonzeros), SIZES_OF(sparse));
    return true;
}

/* The same for a vector, which is a matrix of one column. */
static bool sparse_vector(struct cg_call *call, ptr descriptor, enum cg_access of_values)
{
    struct sparse sparse = {.columns = 1};
    if (!CG_ASK(call, cusparseConstSpVecGet, descriptor, &sparse.rows, &sparse.nonzeros, &sparse.major, &sparse.values,
                &sparse.major_type, &sparse.base, &sparse.value_type) ||
        sparse.nonzeros <= 0)
        return false;
    indices(call, &sparse, OPERAND("vecX.indices", sparse.major, CG_ACCESS_READ), sparse.major_type, sparse.nonzeros,
            sparse.rows);
    DESCRIBED(OPERAND("vecX.values", sparse.values, of_values),
              cg_times(cg_size_of(sparse.value_type), sparse.nonzeros), SIZES_OF(sparse));
    return true;
}

static void dense_vector(struct cg_call *call, ptr descriptor, const char *name, enum cg_access access)
{
    int64_t size;
    ptr values;
    int type;
    ONLY_IF(CG_ASK(call, cusparseConstDnVecGet, descriptor, &size, &values, &type));
    DESCRIBED(OPERAND(name, values, access), cg_times(cg_size_of(type), size), "size=%" PRId64, size);
}

static void dense_matrix(struct cg_call *call, ptr descriptor, const char *name, enum cg_access access)
{
    int64_t rows, columns, leading, stride;
    ptr values;
    int type, order, batch;
    ONLY_IF(CG_ASK(call, cusparseConstDnMatGet, descriptor, &rows, &columns, &leading, &values, &type, &order) &&
            CG_ASK(call, cusparseDnMatGetStridedBatch, descriptor, &batch, &stride));
    int64_t one = order == CUSPARSE_ORDER_COL ? matrix(rows, columns, leading) : matrix(columns, rows, leading);
    DESCRIBED(OPERAND(name, values, access), cg_times(cg_size_of(type), strided(one, stride, batch > 1 ? batch : 1)),
              "rows=%" PRId64 ", cols=%" PRId64 ", ld=%" PRId64 ", batchCount=%d, batchStride=%" PRId64, rows, columns,
              leading, batch, stride);
}

static bool is_nonzero(struct cg_call *call, ptr alpha, int type)
{
    int mode;
    return CG_ASK(call, cusparseGetPointerMode, call->arguments[0], &mode) && mode == CUSPARSE_POINTER_MODE_HOST &&
           cg_is_nonzero(alpha, cg_size_of(type));
}

#define SPARSE(parameter, of_indices, of_values) \
    ONLY_IF(sparse_matrix(call, parameter, PARTS(parameter), CG_ACCESS_##of_indices, CG_ACCESS_##of_values))
#define VECTOR(parameter, access) dense_vector(call, parameter, #parameter, CG_ACCESS_##access)
#define MATRIX(parameter, access) dense_matrix(call, parameter, #parameter, CG_ACCESS_##access)

ROW(spmv, (ptr handle, int opA, ptr alpha, ptr matA, ptr vecX, ptr beta, ptr vecY, int computeType, int alg,
           ptr externalBuffer))
{
    ONLY_IF(is_nonzero(call, alpha, computeType));
    SPARSE(matA, READ, READ);
    VECTOR(vecX, READ);
    VECTOR(vecY, WRITE);
}
FUNCTION(spmv, cusparseSpMV);

ROW(spsv, (ptr handle, int opA, ptr alpha, ptr matA, ptr vecX, ptr vecY, int computeType, int alg, ptr spsvDescr))
{
    body_spmv(call, handle, opA, alpha, matA, vecX, 0, vecY, computeType, alg, 0);
}
FUNCTION(spsv, cusparseSpSV_solve);

ROW(spmm, (ptr handle, int opA, int opB, ptr alpha, ptr matA, ptr matB, ptr beta, ptr matC, int computeType, int alg,
           ptr externalBuffer))
{
    ONLY_IF(is_nonzero(call, alpha, computeType));
    SPARSE(matA, READ, READ);
    MATRIX(matB, READ);
    MATRIX(matC, WRITE);
}
FUNCTION(spmm, cusparseSpMM);

ROW(spsm,
    (ptr handle, int opA, int opB, ptr alpha, ptr matA, ptr matB, ptr matC, int computeType, int alg, ptr spsmDescr))
{
    body_spmm(call, handle, opA, opB, alpha, matA, matB, 0, matC, computeType, alg, 0);
}
FUNCTION(spsm, cusparseSpSM_solve);

ROW(sddmm, (ptr handle, int opA, int opB, ptr alpha, ptr matA, ptr matB, ptr beta, ptr matC, int computeType, int alg,
            ptr externalBuffer))
{
    ONLY_IF(is_nonzero(call, alpha, computeType));
    SPARSE(matC, READ, WRITE);
    MATRIX(matA, READ);
    MATRIX(matB, READ);
}
FUNCTION(sddmm, cusparseSDDMM);

/* Without its buffer, this is a query for that buffer's size. */
ROW(spgemm, (ptr handle, int opA, int opB, ptr alpha, ptr matA, ptr matB, ptr beta, ptr matC, int computeType, int alg,
             ptr spgemmDescr, ptr bufferSize2, ptr externalBuffer2))
{
    ONLY_IF(externalBuffer2 && is_nonzero(call, alpha, computeType));
    SPARSE(matA, READ, READ);
    SPARSE(matB, READ, READ);
}
FUNCTION(spgemm, cusparseSpGEMM_compute);

ROW(to_dense, (ptr handle, ptr matA, ptr matB, int alg, ptr externalBuffer))
{
    SPARSE(matA, READ, READ);
    MATRIX(matB, WRITE);
}
FUNCTION(to_dense, cusparseSparseToDense);

ROW(to_sparse, (ptr handle, ptr matA, ptr matB, int alg, ptr externalBuffer))
{
    SPARSE(matB, WRITE, WRITE);
    MATRIX(matA, READ);
}
FUNCTION(to_sparse, cusparseDenseToSparse_convert);

ROW(gather, (ptr handle, ptr vecY, ptr vecX))
{
    ONLY_IF(sparse_vector(call, vecX, CG_ACCESS_WRITE));
    VECTOR(vecY, READ);
}
FUNCTION(gather, cusparseGather);

ROW(scatter, (ptr handle, ptr vecX, ptr vecY))
{
    ONLY_IF(sparse_vector(call, vecX, CG_ACCESS_READ));
    VECTOR(vecY, WRITE);
}
FUNCTION(scatter, cusparseScatter);

/* The result may be on the host or on the device. */
ROW(spvv, (ptr handle, int opX, ptr vecX, ptr vecY, ptr result, int computeType, ptr externalBuffer))
{
    ONLY_IF(sparse_vector(call, vecX, CG_ACCESS_READ));
    VECTOR(vecY, READ);
    int mode;
    ONLY_IF(CG_ASK(call, cusparseGetPointerMode, handle, &mode));
    WRITE_AS(result, cg_size_of(computeType), mode != CUSPARSE_POINTER_MODE_HOST);
}
FUNCTION(spvv, cusparseSpVV);
