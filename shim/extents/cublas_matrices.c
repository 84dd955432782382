/* cuBLAS level 3, and its extensions. */
#include "shim/extents/cublas.h"

#include <inttypes.h>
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

/* One of the three operands of a grouped product. */
struct grouped {
    const char *name;
    ptr array, leading;
    int64_t element;
};

struct group {
    int64_t number, first, size; /* `first` is its place in the arrays of pointers */
};

/* Reads one of the host's arrays of sizes. */
static int64_t of_group(const struct cg_call *call, ptr sizes, int64_t group)
{
    return call->function->is_wide ? ((const int64_t *)sizes)[group] : ((const int32_t *)sizes)[group];
}

static void touch_group(struct cg_call *call, const struct grouped *operand, enum cg_access access, struct group group,
                        int operation, int64_t rows, int64_t columns)
{
    int64_t leading = of_group(call, operand->leading, group.number);
    int64_t bytes = leading > 0 ? cg_times(operand->element, operated(operation, rows, columns, leading)) : CG_DOUBT;
    DESCRIBED(OPERAND(operand->name, operand->array + (uint64_t)group.first * sizeof(ptr), CG_ACCESS_READ,
                      .contents = CG_POINTERS, .width = sizeof(ptr), .first = (uint64_t)group.first,
                      .target_size = (uint64_t)bytes, .target_access = access),
              bytes > 0 ? cg_times(group.size, sizeof(ptr)) : CG_DOUBT,
              "group %" PRId64 ": size=%" PRId64 ", trans=%d, rows=%" PRId64 ", columns=%" PRId64 ", ld=%" PRId64,
              group.number, group.size, operation, rows, columns, leading);
}

/* The sizes and scalars of each group are in arrays on the host. */
struct groups {
    int64_t count, alpha_size;
    ptr sizes, transa, transb, m, n, k, alpha;
    struct grouped a, b, c;
};

static void grouped_product(struct cg_call *call, const struct groups *all)
{
    ONLY_IF(pointer_mode(call) == CUBLAS_POINTER_MODE_HOST && all->alpha_size > 0 && all->sizes && all->transa &&
            all->transb && all->m && all->n && all->k && all->alpha && all->a.leading && all->b.leading &&
            all->c.leading);
    for (struct group group = {0}; group.number < all->count; group.number++, group.first += group.size) {
        int64_t at = group.number;
        group.size = of_group(call, all->sizes, at);
        ONLY_IF(group.size >= 0 && group.size <= INT32_MAX);
        int64_t m = of_group(call, all->m, at), n = of_group(call, all->n, at), k = of_group(call, all->k, at);
        if (!group.size || !m || !n)
            continue;
        if (m < 0 || n < 0 || k <= 0 ||
            !cg_is_nonzero(all->alpha + (uint64_t)(at * all->alpha_size), all->alpha_size)) {
            call->core.is_in_doubt = true;
            continue;
        }
        touch_group(call, &all->a, CG_ACCESS_READ, group, ((const int *)all->transa)[at], m, k);
        touch_group(call, &all->b, CG_ACCESS_READ, group, ((const int *)all->transb)[at], k, n);
        touch_group(call, &all->c, CG_ACCESS_WRITE, group, CUBLAS_OP_N, m, n);
    }
}

#define GROUPS(scalar_size, a_size, b_size, c_size)                               \
    grouped_product(call, &(struct groups){group_count,                           \
                                           scalar_size,                           \
                                           group_size,                            \
                                           transa_array,                          \
                                           transb_array,                          \
                                           m_array,                               \
                                           n_array,                               \
                                           k_array,                               \
                                           alpha_array,                           \
                                           {"Aarray", Aarray, lda_array, a_size}, \
                                           {"Barray", Barray, ldb_array, b_size}, \
                                           {"Carray", Carray, ldc_array, c_size}})

ROW(gemm_grouped, (ptr handle, ptr transa_array, ptr transb_array, ptr m_array, ptr n_array, ptr k_array,
                   ptr alpha_array, ptr Aarray, ptr lda_array, ptr Barray, ptr ldb_array, ptr beta_array, ptr Carray,
                   ptr ldc_array, dim group_count, ptr group_size))
{
    GROUPS(ELEMENT, ELEMENT, ELEMENT, ELEMENT);
}
SD(gemm_grouped, gemmGroupedBatched);

ROW(gemm_grouped_ex,
    (ptr handle, ptr transa_array, ptr transb_array, ptr m_array, ptr n_array, ptr k_array, ptr alpha_array, ptr Aarray,
     int Atype, ptr lda_array, ptr Barray, int Btype, ptr ldb_array, ptr beta_array, ptr Carray, int Ctype,
     ptr ldc_array, dim group_count, ptr group_size, int computeType))
{
    GROUPS(scale_size(computeType, Ctype), cg_size_of(Atype), cg_size_of(Btype), cg_size_of(Ctype));
}
UNTYPED(gemm_grouped_ex, GemmGroupedBatchedEx);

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
