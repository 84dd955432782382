#include "proof.h"

#include <cusparse.h>

static cusparseHandle_t handle;
constexpr int n = 4, nonzeros = 6, k = 3, leading = 9;
constexpr auto F32 = CUDA_R_32F;
constexpr auto N = CUSPARSE_OPERATION_NON_TRANSPOSE;
constexpr auto I32 = CUSPARSE_INDEX_32I, I64 = CUSPARSE_INDEX_64I;
constexpr auto ZERO = CUSPARSE_INDEX_BASE_ZERO;

int set_up()
{
    return cusparseCreate(&handle);
}

// A lower triangle. `wrong` is a column that one run puts last.
#define CSR(name, wrong)                                                                                           \
    csr(indices(name ".rowOffsets", {0, 1, 3, 4, 6}, 0, 4), indices(name ".colInd", {0, 0, 1, 2, 1, 3}, wrong, 4), \
        data(name ".values", nonzeros, 4))

static cusparseSpMatDescr_t csr(void *offsets, void *columns, void *values)
{
    cusparseSpMatDescr_t made = nullptr;
    cusparseCreateCsr(&made, n, n, nonzeros, offsets, columns, values, I32, I32, ZERO, F32);
    return made;
}

// Five rows and four columns.
static cusparseSpMatDescr_t csc()
{
    cusparseSpMatDescr_t made = nullptr;
    cusparseCreateCsc(&made, n + 1, n, nonzeros, indices("matA.colOffsets", {0, 1, 3, 4, 6}, 0, 8),
                      indices("matA.rowInd", {0, 0, 1, 2, 1, 4}, n + 1, 8), data("matA.values", nonzeros, 4), I64, I64,
                      ZERO, F32);
    return made;
}

static cusparseSpMatDescr_t coo_from_one()
{
    cusparseSpMatDescr_t made = nullptr;
    cusparseCreateCoo(&made, n, n + 1, nonzeros, indices("matA.rowInd", {1, 2, 2, 3, 4, 4}, 0, 4),
                      indices("matA.colInd", {1, 1, 2, 3, 2, 5}, n + 2, 4), data("matA.values", nonzeros, 4), I32,
                      CUSPARSE_INDEX_BASE_ONE, F32);
    return made;
}

static cusparseDnVecDescr_t vector(const char *name, int size)
{
    cusparseDnVecDescr_t made = nullptr;
    cusparseCreateDnVec(&made, size, data(name, size, 4), F32);
    return made;
}

// Its arrays must be aligned to 16 bytes, which four elements are even at the fence.
static cusparseSpVecDescr_t sparse_vector()
{
    cusparseSpVecDescr_t made = nullptr;
    cusparseCreateSpVec(&made, 2 * n, 4, indices("vecX.indices", {1, 3, 4, 7}, 2 * n, 4), data("vecX.values", 4, 4),
                        I32, ZERO, F32);
    return made;
}

static cusparseDnMatDescr_t matrix(const char *name, int rows, int columns, cusparseOrder_t order = CUSPARSE_ORDER_COL)
{
    cusparseDnMatDescr_t made = nullptr;
    size_t count = order == CUSPARSE_ORDER_COL ? mat(rows, columns, leading) : mat(columns, rows, leading);
    cusparseCreateDnMat(&made, rows, columns, leading, data(name, count, 4), F32, order);
    return made;
}

static int solve_for_vector()
{
    auto triangle = CSR("matA", 0);
    auto x = vector("vecX", n), y = vector("vecY", n);
    cusparseSpSVDescr_t state = nullptr;
    size_t size;
    TRY(cusparseSpSV_createDescr(&state));
    TRY(cusparseSpSV_bufferSize(handle, N, one, triangle, x, y, F32, CUSPARSE_SPSV_ALG_DEFAULT, state, &size));
    TRY(cusparseSpSV_analysis(handle, N, one, triangle, x, y, F32, CUSPARSE_SPSV_ALG_DEFAULT, state, spare_memory()));
    return cusparseSpSV_solve(handle, N, one, triangle, x, y, F32, CUSPARSE_SPSV_ALG_DEFAULT, state);
}

static int solve_for_matrix()
{
    auto triangle = CSR("matA", 0);
    auto b = matrix("matB", n, k), c = matrix("matC", n, k);
    cusparseSpSMDescr_t state = nullptr;
    size_t size;
    TRY(cusparseSpSM_createDescr(&state));
    TRY(cusparseSpSM_bufferSize(handle, N, N, one, triangle, b, c, F32, CUSPARSE_SPSM_ALG_DEFAULT, state, &size));
    TRY(cusparseSpSM_analysis(handle, N, N, one, triangle, b, c, F32, CUSPARSE_SPSM_ALG_DEFAULT, state,
                              spare_memory()));
    return cusparseSpSM_solve(handle, N, N, one, triangle, b, c, F32, CUSPARSE_SPSM_ALG_DEFAULT, state);
}

static int multiply()
{
    constexpr auto DEFAULT = CUSPARSE_SPGEMM_DEFAULT;
    auto a = CSR("matA", 0), b = CSR("matB", 0);
    char *spare = (char *)spare_memory();
    const float zero = 0;
    cusparseSpMatDescr_t c = nullptr;
    cusparseSpGEMMDescr_t state = nullptr;
    size_t first = 0, second = 0;
    TRY(cusparseCreateCsr(&c, n, n, 0, spare, nullptr, nullptr, I32, I32, ZERO, F32));
    TRY(cusparseSpGEMM_createDescr(&state));
    for (char *buffer : {(char *)nullptr, spare + (1 << 20)})
        TRY(cusparseSpGEMM_workEstimation(handle, N, N, one, a, b, &zero, c, F32, DEFAULT, state, &first, buffer));
    for (char *buffer : {(char *)nullptr, spare + (1 << 26)})
        TRY(cusparseSpGEMM_compute(handle, N, N, one, a, b, &zero, c, F32, DEFAULT, state, &second, buffer));
    return 0;
}

// A dense matrix of one column, none of whose elements is zero.
static int convert()
{
    auto dense = matrix("matA", n, 1);
    cusparseSpMatDescr_t made = nullptr;
    TRY(cusparseCreateCsr(&made, n, 1, n, indices("matB.rowOffsets", {0, 1, 2, 3, 4}, 0, 4), data("matB.colInd", n, 4),
                          data("matB.values", n, 4), I32, I32, ZERO, F32));
    TRY(cusparseDenseToSparse_analysis(handle, dense, made, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, spare_memory()));
    return cusparseDenseToSparse_convert(handle, dense, made, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, spare_memory());
}

// Two rows of blocks of 16 by 16. Each has two of its three places filled, or one and padding.
static int blocked_product()
{
    constexpr int block = 16, rows = 2 * block, columns = 3 * block;
    constexpr auto F16 = CUDA_R_16F;
    constexpr auto ALGORITHM = CUSPARSE_SPMM_BLOCKED_ELL_ALG1;
    cusparseSpMatDescr_t a = nullptr;
    cusparseDnMatDescr_t b = nullptr, c = nullptr;
    TRY(cusparseCreateBlockedEll(&a, rows, columns, block, 2 * block, indices("matA.colInd", {1, -1, 0, 2}, 3, 4),
                                 data("matA.values", rows * 2 * block, 2), I32, ZERO, F16));
    TRY(cusparseCreateDnMat(&b, columns, block, columns, data("matB", columns * block, 2), F16, CUSPARSE_ORDER_COL));
    TRY(cusparseCreateDnMat(&c, rows, block, rows, data("matC", rows * block, 2), F16, CUSPARSE_ORDER_COL));
    return cusparseSpMM(handle, N, N, one, a, b, one, c, F32, ALGORITHM, spare_memory());
}

void cases()
{
    constexpr auto ROW = CUSPARSE_ORDER_ROW;
    void *work = spare_memory();
    PROVE(cusparseSpMV, handle, N, one, CSR("matA", n), vector("vecX", n), one, vector("vecY", n), F32,
          CUSPARSE_SPMV_ALG_DEFAULT, work);
    PROVE(cusparseSpMV, handle, N, one, csc(), vector("vecX", n), one, vector("vecY", n + 1), F32,
          CUSPARSE_SPMV_ALG_DEFAULT, work);
    PROVE(cusparseSpMV, handle, N, one, coo_from_one(), vector("vecX", n + 1), one, vector("vecY", n), F32,
          CUSPARSE_SPMV_ALG_DEFAULT, work);
    PROVE(cusparseSpMM, handle, N, N, one, CSR("matA", n), matrix("matB", n, k), one, matrix("matC", n, k), F32,
          CUSPARSE_SPMM_ALG_DEFAULT, work);
    PROVE(cusparseSpMM, handle, N, N, one, CSR("matA", 0), matrix("matB", n, k, ROW), one, matrix("matC", n, k, ROW),
          F32, CUSPARSE_SPMM_ALG_DEFAULT, work);
    PROVE(cusparseSDDMM, handle, N, N, one, matrix("matA", n, k), matrix("matB", k, n), one, CSR("matC", 0), F32,
          CUSPARSE_SDDMM_ALG_DEFAULT, work);
    PROVE(cusparseSparseToDense, handle, CSR("matA", 0), matrix("matB", n, n), CUSPARSE_SPARSETODENSE_ALG_DEFAULT,
          work);
    PROVE(cusparseGather, handle, vector("vecY", 2 * n), sparse_vector());
    PROVE(cusparseScatter, handle, sparse_vector(), vector("vecY", 2 * n));
    PROVE(cusparseSpVV, handle, N, sparse_vector(), vector("vecY", 2 * n), result, F32, work);
    prove("cusparseSpMM blocked", blocked_product);
    prove("cusparseDenseToSparse_convert", convert);
    prove("cusparseSpGEMM_compute", multiply);
    prove("cusparseSpSV_solve", solve_for_vector);
    prove("cusparseSpSM_solve", solve_for_matrix);
}
