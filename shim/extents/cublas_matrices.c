/* cuBLAS level 3, and its extensions. */
#include "shim/extents/cublas.h"

#include <library_types.h>

#define A_OF_GEMM operated(transa, m, k, lda)
#define B_OF_GEMM operated(transb, k, n, ldb)
#define SIDE (side == CUBLAS_SIDE_LEFT ? m : n)

/* The size of alpha. */
static int64_t scale_size(int compute_type, int result_type)
{
    if (compute_type == CUBLAS_COMPUTE_16F || compute_type == CUBLAS_COMPUTE_16F_PEDANTIC)
        return 2;
    if (compute_type < CUBLAS_COMPUTE_32F || compute_type > CUBLAS_COMPUTE_32F_EMULATED_16BFX9)
        return CG_DOUBT;
    int64_t part = compute_type == CUBLAS_COMPUTE_64F || compute_type == CUBLAS_COMPUTE_64F_PEDANTIC ? 8 : 4;
    return result_type == CUDA_C_32F || result_type == CUDA_C_64F ? 2 * part : part;
}

ROW(gemm, (ptr handle, int transa, int transb, dim m, dim n, dim k, ptr alpha, ptr A, dim lda, ptr B, dim ldb, ptr beta,
           ptr C, dim ldc))
{
    SCALED_BY(alpha, ELEMENT);
    READ(A, A_OF_GEMM);
    READ(B, B_OF_GEMM);
    WRITE(C, matrix(m, n, ldc));
}
SDCZ(gemm, gemm_v2);
CZ(gemm, gemm3m);
TYPED(gemm, Hgemm, 2, 2);

ROW(typed_gemm_ex, (ptr handle, int transa, int transb, dim m, dim n, dim k, ptr alpha, ptr A, int Atype, dim lda,
                    ptr B, int Btype, dim ldb, ptr beta, ptr C, int Ctype, dim ldc))
{
    SCALED_BY(alpha, ELEMENT);
    READ_AS(A, cg_size_of(Atype), A_OF_GEMM);
    READ_AS(B, cg_size_of(Btype), B_OF_GEMM);
    WRITE_AS(C, cg_size_of(Ctype), matrix(m, n, ldc));
}
TYPED(typed_gemm_ex, SgemmEx, 4, 4);
TYPED(typed_gemm_ex, CgemmEx, 8, 4);
TYPED(typed_gemm_ex, Cgemm3mEx, 8, 4);

ROW(gemm_ex, (ptr handle, int transa, int transb, dim m, dim n, dim k, ptr alpha, ptr A, int Atype, dim lda, ptr B,
              int Btype, dim ldb, ptr beta, ptr C, int Ctype, dim ldc, int computeType, int algo))
{
    SCALED_BY(alpha, scale_size(computeType, Ctype));
    READ_AS(A, cg_size_of(Atype), A_OF_GEMM);
    READ_AS(B, cg_size_of(Btype), B_OF_GEMM);
    WRITE_AS(C, cg_size_of(Ctype), matrix(m, n, ldc));
}
UNTYPED(gemm_ex, GemmEx);

ROW(gemm_strided, (ptr handle, int transa, int transb, dim m, dim n, dim k, ptr alpha, ptr A, dim lda, wide strideA,
                   ptr B, dim ldb, wide strideB, ptr beta, ptr C, dim ldc, wide strideC, dim batchCount))
{
    SCALED_BY(alpha, ELEMENT);
    READ(A, strided(A_OF_GEMM, strideA, batchCount));
    READ(B, strided(B_OF_GEMM, strideB, batchCount));
    WRITE(C, strided(matrix(m, n, ldc), strideC, batchCount));
}
SDCZ(gemm_strided, gemmStridedBatched);
TYPED(gemm_strided, Cgemm3mStridedBatched, 8, 4);
TYPED(gemm_strided, HgemmStridedBatched, 2, 2);

ROW(gemm_strided_ex, (ptr handle, int transa, int transb, dim m, dim n, dim k, ptr alpha, ptr A, int Atype, dim lda,
                      wide strideA, ptr B, int Btype, dim ldb, wide strideB, ptr beta, ptr C, int Ctype, dim ldc,
                      wide strideC, dim batchCount, int computeType, int algo))
{
    SCALED_BY(alpha, scale_size(computeType, Ctype));
    READ_AS(A, cg_size_of(Atype), strided(A_OF_GEMM, strideA, batchCount));
    READ_AS(B, cg_size_of(Btype), strided(B_OF_GEMM, strideB, batchCount));
    WRITE_AS(C, cg_size_of(Ctype), strided(matrix(m, n, ldc), strideC, batchCount));
}
UNTYPED(gemm_strided_ex, GemmStridedBatchedEx);

ROW(gemm_batched, (ptr handle, int transa, int transb, dim m, dim n, dim k, ptr alpha, ptr Aarray, dim lda, ptr Barray,
                   dim ldb, ptr beta, ptr Carray, dim ldc, dim batchCount))
{
    SCALED_BY(alpha, ELEMENT);
    READ_EACH(Aarray, batchCount, ELEMENT, A_OF_GEMM);
    READ_EACH(Barray, batchCount, ELEMENT, B_OF_GEMM);
    WRITE_EACH(Carray, batchCount, ELEMENT, matrix(m, n, ldc));
}
SDCZ(gemm_batched, gemmBatched);
TYPED(gemm_batched, Cgemm3mBatched, 8, 4);
TYPED(gemm_batched, HgemmBatched, 2, 2);

ROW(gemm_batched_ex,
    (ptr handle, int transa, int transb, dim m, dim n, dim k, ptr alpha, ptr Aarray, int Atype, dim lda, ptr Barray,
     int Btype, dim ldb, ptr beta, ptr Carray, int Ctype, dim ldc, dim batchCount, int computeType, int algo))
{
    SCALED_BY(alpha, scale_size(computeType, Ctype));
    READ_EACH(Aarray, batchCount, cg_size_of(Atype), A_OF_GEMM);
    READ_EACH(Barray, batchCount, cg_size_of(Btype), B_OF_GEMM);
    WRITE_EACH(Carray, batchCount, cg_size_of(Ctype), matrix(m, n, ldc));
}
UNTYPED(gemm_batched_ex, GemmBatchedEx);

/* In this row and the next, OTHER is the size of alpha. */
ROW(syrk, (ptr handle, int uplo, int trans, dim n, dim k, ptr alpha, ptr A, dim lda, ptr beta, ptr C, dim ldc))
{
    SCALED_BY(alpha, OTHER);
    READ(A, operated(trans, n, k, lda));
    WRITE(C, matrix(n, n, ldc));
}
SD(syrk, syrk_v2);
TYPED(syrk, Csyrk_v2, 8, 8);
TYPED(syrk, Zsyrk_v2, 16, 16);
CZ(syrk, herk_v2);

ROW(syrk_ex, (ptr handle, int uplo, int trans, dim n, dim k, ptr alpha, ptr A, int Atype, dim lda, ptr beta, ptr C,
              int Ctype, dim ldc))
{
    SCALED_BY(alpha, OTHER);
    READ_AS(A, cg_size_of(Atype), operated(trans, n, k, lda));
    WRITE_AS(C, cg_size_of(Ctype), matrix(n, n, ldc));
}
TYPED(syrk_ex, CsyrkEx, 8, 8);
TYPED(syrk_ex, Csyrk3mEx, 8, 8);
TYPED(syrk_ex, CherkEx, 8, 4);
TYPED(syrk_ex, Cherk3mEx, 8, 4);

ROW(syr2k, (ptr handle, int uplo, int trans, dim n, dim k, ptr alpha, ptr A, dim lda, ptr B, dim ldb, ptr beta, ptr C,
            dim ldc))
{
    SCALED_BY(alpha, ELEMENT);
    READ(A, operated(trans, n, k, lda));
    READ(B, operated(trans, n, k, ldb));
    WRITE(C, matrix(n, n, ldc));
}
SDCZ(syr2k, syr2k_v2);
CZ(syr2k, her2k_v2);
SDCZ(syr2k, syrkx);
CZ(syr2k, herkx);

ROW(symm,
    (ptr handle, int side, int uplo, dim m, dim n, ptr alpha, ptr A, dim lda, ptr B, dim ldb, ptr beta, ptr C, dim ldc))
{
    SCALED_BY(alpha, ELEMENT);
    READ(A, matrix(SIDE, SIDE, lda));
    READ(B, matrix(m, n, ldb));
    WRITE(C, matrix(m, n, ldc));
}
SDCZ(symm, symm_v2);
CZ(symm, hemm_v2);

ROW(trsm,
    (ptr handle, int side, int uplo, int trans, int diag, dim m, dim n, ptr alpha, ptr A, dim lda, ptr B, dim ldb))
{
    SCALED_BY(alpha, ELEMENT);
    READ(A, triangle(uplo, diag, SIDE, lda));
    WRITE(B, matrix(m, n, ldb));
}
SDCZ(trsm, trsm_v2);

ROW(trsm_batched, (ptr handle, int side, int uplo, int trans, int diag, dim m, dim n, ptr alpha, ptr A, dim lda, ptr B,
                   dim ldb, dim batchCount))
{
    SCALED_BY(alpha, ELEMENT);
    READ_EACH(A, batchCount, ELEMENT, triangle(uplo, diag, SIDE, lda));
    WRITE_EACH(B, batchCount, ELEMENT, matrix(m, n, ldb));
}
SDCZ(trsm_batched, trsmBatched);

ROW(trmm, (ptr handle, int side, int uplo, int trans, int diag, dim m, dim n, ptr alpha, ptr A, dim lda, ptr B, dim ldb,
           ptr C, dim ldc))
{
    SCALED_BY(alpha, ELEMENT);
    READ(A, triangle(uplo, diag, SIDE, lda));
    READ(B, matrix(m, n, ldb));
    WRITE(C, matrix(m, n, ldc));
}
SDCZ(trmm, trmm_v2);

ROW(geam, (ptr handle, int transa, int transb, dim m, dim n, ptr alpha, ptr A, integer lda, ptr beta, ptr B,
           integer ldb, ptr C, dim ldc))
{
    WRITE(C, matrix(m, n, ldc));
    ONLY_IF(pointer_mode(call) == CUBLAS_POINTER_MODE_HOST);
    READ(A, cg_is_nonzero(alpha, ELEMENT) ? operated(transa, m, n, lda) : 0);
    READ(B, cg_is_nonzero(beta, ELEMENT) ? operated(transb, m, n, ldb) : 0);
}
SDCZ(geam, geam);

ROW(dgmm, (ptr handle, int mode, dim m, dim n, ptr A, dim lda, ptr x, dim incx, ptr C, dim ldc))
{
    READ(A, matrix(m, n, lda));
    READ(x, vector(mode == CUBLAS_SIDE_LEFT ? m : n, incx));
    WRITE(C, matrix(m, n, ldc));
}
SDCZ(dgmm, dgmm);

ROW(tpttr, (ptr handle, int uplo, dim n, ptr AP, ptr A, dim lda))
{
    READ(AP, packed(n));
    WRITE(A, matrix(n, n, lda));
}
NARROW_SDCZ(tpttr, tpttr);

ROW(trttp, (ptr handle, int uplo, dim n, ptr A, dim lda, ptr AP))
{
    READ(A, matrix(n, n, lda));
    WRITE(AP, packed(n));
}
NARROW_SDCZ(trttp, trttp);

ROW(getrf, (ptr handle, dim n, ptr A, dim lda, ptr P, ptr info, dim batchSize))
{
    WRITE_EACH(A, batchSize, ELEMENT, matrix(n, n, lda));
    OPTIONAL(WRITE_AS, P, sizeof(int), n * batchSize);
    OPTIONAL(WRITE_AS, info, sizeof(int), batchSize);
}
NARROW_SDCZ(getrf, getrfBatched);

ROW(getri, (ptr handle, dim n, ptr A, dim lda, ptr P, ptr C, dim ldc, ptr info, dim batchSize))
{
    READ_EACH(A, batchSize, ELEMENT, matrix(n, n, lda));
    OPTIONAL(READ_PIVOTS, P, sizeof(int), n * batchSize, n);
    WRITE_EACH(C, batchSize, ELEMENT, matrix(n, n, ldc));
    WRITE_AS(info, sizeof(int), batchSize);
}
NARROW_SDCZ(getri, getriBatched);

ROW(getrs, (ptr handle, int trans, dim n, dim nrhs, ptr Aarray, dim lda, ptr devIpiv, ptr Barray, dim ldb, ptr info,
            dim batchSize))
{
    READ_EACH(Aarray, batchSize, ELEMENT, matrix(n, n, lda));
    OPTIONAL(READ_PIVOTS, devIpiv, sizeof(int), n * batchSize, n);
    WRITE_EACH(Barray, batchSize, ELEMENT, matrix(n, nrhs, ldb));
}
NARROW_SDCZ(getrs, getrsBatched);

ROW(matinv, (ptr handle, dim n, ptr A, dim lda, ptr Ainv, dim lda_inv, ptr info, dim batchSize))
{
    READ_EACH(A, batchSize, ELEMENT, matrix(n, n, lda));
    WRITE_EACH(Ainv, batchSize, ELEMENT, matrix(n, n, lda_inv));
    WRITE_AS(info, sizeof(int), batchSize);
}
NARROW_SDCZ(matinv, matinvBatched);

ROW(geqrf, (ptr handle, dim m, dim n, ptr Aarray, dim lda, ptr TauArray, ptr info, dim batchSize))
{
    WRITE_EACH(Aarray, batchSize, ELEMENT, matrix(m, n, lda));
    WRITE_EACH(TauArray, batchSize, ELEMENT, least(m, n));
}
NARROW_SDCZ(geqrf, geqrfBatched);

ROW(gels, (ptr handle, int trans, dim m, dim n, dim nrhs, ptr Aarray, dim lda, ptr Carray, dim ldc, ptr info,
           ptr devInfoArray, dim batchSize))
{
    ONLY_IF(trans == CUBLAS_OP_N && m >= n);
    WRITE_EACH(Aarray, batchSize, ELEMENT, matrix(m, n, lda));
    WRITE_EACH(Carray, batchSize, ELEMENT, matrix(m, nrhs, ldc));
    OPTIONAL(WRITE_AS, devInfoArray, sizeof(int), batchSize);
}
NARROW_SDCZ(gels, gelsBatched);
