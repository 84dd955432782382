/* cuBLAS level 2. */
#include "shim/extents/cublas.h"

/* Of a band matrix, only the columns that the band reaches are read, and of the last only its rows in the band. */
static int64_t band(int64_t rows, int64_t columns, int64_t below, int64_t above, int64_t leading)
{
    if (below < 0 || above < 0)
        return CG_DOUBT;
    int64_t last = least(columns, cg_plus(rows, above)) - 1;
    return cg_plus(cg_times(last, leading), cg_plus(above + least(rows - 1 - last, below), 1));
}

static int64_t half_band(int fill, int64_t order, int64_t width, int64_t leading)
{
    return fill == CUBLAS_FILL_MODE_UPPER ? band(order, order, 0, width, leading)
                                          : band(order, order, width, 0, leading);
}

#define X_OF_GEMV vector(trans == CUBLAS_OP_N ? n : m, incx)
#define Y_OF_GEMV vector(trans == CUBLAS_OP_N ? m : n, incy)
#define IS_KNOWN(trans) ((trans) == CUBLAS_OP_N || (trans) == CUBLAS_OP_T || (trans) == CUBLAS_OP_C)

ROW(gemv, (ptr handle, int trans, dim m, dim n, ptr alpha, ptr A, dim lda, ptr x, dim incx, ptr beta, ptr y, dim incy))
{
    ONLY_IF(IS_KNOWN(trans));
    SCALED_BY(alpha, ELEMENT);
    READ(A, matrix(m, n, lda));
    READ(x, X_OF_GEMV);
    WRITE(y, Y_OF_GEMV);
}
SDCZ(gemv, gemv_v2);

/* In the batched forms OTHER is the size of y's elements. With 16-bit inputs, alpha is a float. */
#define BATCHED_GEMV(row, name)  \
    SD(row, name);               \
    TYPED(row, C##name, 8, 8);   \
    TYPED(row, Z##name, 16, 16); \
    TYPED(row, HSH##name, 2, 2); \
    TYPED(row, HSS##name, 2, 4); \
    TYPED(row, TST##name, 2, 2); \
    TYPED(row, TSS##name, 2, 4)

ROW(gemv_batched, (ptr handle, int trans, dim m, dim n, ptr alpha, ptr Aarray, dim lda, ptr xarray, dim incx, ptr beta,
                   ptr yarray, dim incy, dim batchCount))
{
    ONLY_IF(IS_KNOWN(trans));
    SCALED_BY(alpha, cg_max(ELEMENT, sizeof(float)));
    READ_EACH(Aarray, batchCount, ELEMENT, matrix(m, n, lda));
    READ_EACH(xarray, batchCount, ELEMENT, X_OF_GEMV);
    WRITE_EACH(yarray, batchCount, OTHER, Y_OF_GEMV);
}
BATCHED_GEMV(gemv_batched, gemvBatched);

ROW(gemv_strided, (ptr handle, int trans, dim m, dim n, ptr alpha, ptr A, dim lda, wide strideA, ptr x, dim incx,
                   wide stridex, ptr beta, ptr y, dim incy, wide stridey, dim batchCount))
{
    ONLY_IF(IS_KNOWN(trans));
    SCALED_BY(alpha, cg_max(ELEMENT, sizeof(float)));
    READ(A, strided(matrix(m, n, lda), strideA, batchCount));
    READ(x, strided(X_OF_GEMV, stridex, batchCount));
    WRITE_AS(y, OTHER, strided(Y_OF_GEMV, stridey, batchCount));
}
BATCHED_GEMV(gemv_strided, gemvStridedBatched);

ROW(gbmv, (ptr handle, int trans, dim m, dim n, integer kl, integer ku, ptr alpha, ptr A, dim lda, ptr x, dim incx,
           ptr beta, ptr y, dim incy))
{
    ONLY_IF(IS_KNOWN(trans));
    SCALED_BY(alpha, ELEMENT);
    READ(A, band(m, n, kl, ku, lda));
    READ(x, X_OF_GEMV);
    WRITE(y, Y_OF_GEMV);
}
SDCZ(gbmv, gbmv_v2);

ROW(symv, (ptr handle, int uplo, dim n, ptr alpha, ptr A, dim lda, ptr x, dim incx, ptr beta, ptr y, dim incy))
{
    body_gemv(call, handle, CUBLAS_OP_N, n, n, alpha, A, lda, x, incx, beta, y, incy);
}
SDCZ(symv, symv_v2);
CZ(symv, hemv_v2);

ROW(sbmv,
    (ptr handle, int uplo, dim n, integer k, ptr alpha, ptr A, dim lda, ptr x, dim incx, ptr beta, ptr y, dim incy))
{
    SCALED_BY(alpha, ELEMENT);
    READ(A, half_band(uplo, n, k, lda));
    READ(x, vector(n, incx));
    WRITE(y, vector(n, incy));
}
SD(sbmv, sbmv_v2);
CZ(sbmv, hbmv_v2);

ROW(spmv, (ptr handle, int uplo, dim n, ptr alpha, ptr AP, ptr x, dim incx, ptr beta, ptr y, dim incy))
{
    SCALED_BY(alpha, ELEMENT);
    READ(AP, packed(n));
    READ(x, vector(n, incx));
    WRITE(y, vector(n, incy));
}
SD(spmv, spmv_v2);
CZ(spmv, hpmv_v2);

ROW(trmv, (ptr handle, int uplo, int trans, int diag, dim n, ptr A, dim lda, ptr x, dim incx))
{
    READ(A, triangle(uplo, diag, n, lda));
    WRITE(x, vector(n, incx));
}
SDCZ(trmv, trmv_v2);
SDCZ(trmv, trsv_v2);

ROW(tbmv, (ptr handle, int uplo, int trans, int diag, dim n, integer k, ptr A, dim lda, ptr x, dim incx))
{
    READ(A, diag == CUBLAS_DIAG_UNIT ? CG_DOUBT : half_band(uplo, n, k, lda));
    WRITE(x, vector(n, incx));
}
SDCZ(tbmv, tbmv_v2);
SDCZ(tbmv, tbsv_v2);

ROW(tpmv, (ptr handle, int uplo, int trans, int diag, dim n, ptr AP, ptr x, dim incx))
{
    READ(AP, packed(n) - (diag == CUBLAS_DIAG_UNIT));
    WRITE(x, vector(n, incx));
}
SDCZ(tpmv, tpmv_v2);
SDCZ(tpmv, tpsv_v2);

ROW(ger, (ptr handle, dim m, dim n, ptr alpha, ptr x, dim incx, ptr y, dim incy, ptr A, dim lda))
{
    SCALED_BY(alpha, ELEMENT);
    READ(x, vector(m, incx));
    READ(y, vector(n, incy));
    WRITE(A, matrix(m, n, lda));
}
SD(ger, ger_v2);
CZ(ger, geru_v2);
CZ(ger, gerc_v2);

/* In this row and the next, OTHER is the size of alpha. */
ROW(syr, (ptr handle, int uplo, dim n, ptr alpha, ptr x, dim incx, ptr A, dim lda))
{
    SCALED_BY(alpha, OTHER);
    READ(x, vector(n, incx));
    WRITE(A, matrix(n, n, lda));
}
SD(syr, syr_v2);
TYPED(syr, Csyr_v2, 8, 8);
TYPED(syr, Zsyr_v2, 16, 16);
CZ(syr, her_v2);

ROW(spr, (ptr handle, int uplo, dim n, ptr alpha, ptr x, dim incx, ptr AP))
{
    SCALED_BY(alpha, OTHER);
    READ(x, vector(n, incx));
    WRITE(AP, packed(n));
}
SD(spr, spr_v2);
CZ(spr, hpr_v2);

ROW(syr2, (ptr handle, int uplo, dim n, ptr alpha, ptr x, dim incx, ptr y, dim incy, ptr A, dim lda))
{
    SCALED_BY(alpha, ELEMENT);
    READ(x, vector(n, incx));
    READ(y, vector(n, incy));
    WRITE(A, matrix(n, n, lda));
}
SDCZ(syr2, syr2_v2);
CZ(syr2, her2_v2);

ROW(spr2, (ptr handle, int uplo, dim n, ptr alpha, ptr x, dim incx, ptr y, dim incy, ptr AP))
{
    SCALED_BY(alpha, ELEMENT);
    READ(x, vector(n, incx));
    READ(y, vector(n, incy));
    WRITE(AP, packed(n));
}
SD(spr2, spr2_v2);
CZ(spr2, hpr2_v2);
