/* cuSOLVER's dense factorisations and solves. */
#include "shim/extents/table.h"

static struct cg_library library = {{NULL, "libcusolver.so.11", "libcusolver.so.12"}, "cusolverDnGetStream", NULL};
#define EXPORTS(symbol) \
    CG_VERSIONED_ENTRY_POINT(symbol, 1, "libcusolver.so.11") CG_VERSIONED_ENTRY_POINT(symbol, 2, "libcusolver.so.12")
#define TYPED(row, name, element, other) CG_FUNCTION(row, cusolverDn##name, element, other, false)
#define GENERIC(row, name) CG_FUNCTION(row, cusolverDnX##name, 0, 0, true)

#define STATUS(info, batch) OPTIONAL(WRITE_AS, info, sizeof(int), batch)
#define WORKSPACE OPTIONAL(WRITE_AS, bufferOnDevice, 1, workspaceInBytesOnDevice)
#define WANTS_VECTORS (jobz == CUSOLVER_EIG_MODE_VECTOR)

/* How many singular vectors a job letter asks for. It is a char, so the argument's other bytes may hold anything. */
static int64_t vectors_for(int job, int64_t all, int64_t some)
{
    return (char)job == 'A' ? all : (char)job == 'S' ? some : 0;
}

ROW(potrf, (ptr handle, int uplo, dim n, ptr A, dim lda, ptr Workspace, integer Lwork, ptr devInfo))
{
    WRITE(A, matrix(n, n, lda));
    OPTIONAL(WRITE, Workspace, Lwork);
    STATUS(devInfo, 1);
}
SDCZ(potrf, potrf);

ROW(potri, (ptr handle, int uplo, dim n, ptr A, dim lda, ptr work, integer lwork, ptr devInfo))
{
    WRITE(A, matrix(n, n, lda));
    OPTIONAL(WRITE, work, lwork);
    STATUS(devInfo, 1);
}
SDCZ(potri, potri);

ROW(potrs, (ptr handle, int uplo, dim n, dim nrhs, ptr A, dim lda, ptr B, dim ldb, ptr devInfo))
{
    READ(A, matrix(n, n, lda));
    WRITE(B, matrix(n, nrhs, ldb));
    STATUS(devInfo, 1);
}
SDCZ(potrs, potrs);

ROW(potrf_batched, (ptr handle, int uplo, dim n, ptr Aarray, dim lda, ptr infoArray, dim batchSize))
{
    WRITE_EACH(Aarray, batchSize, ELEMENT, matrix(n, n, lda));
    STATUS(infoArray, batchSize);
}
SDCZ(potrf_batched, potrfBatched);

ROW(potrs_batched, (ptr handle, int uplo, dim n, dim nrhs, ptr A, dim lda, ptr B, dim ldb, ptr d_info, dim batchSize))
{
    READ_EACH(A, batchSize, ELEMENT, matrix(n, n, lda));
    WRITE_EACH(B, batchSize, ELEMENT, matrix(n, nrhs, ldb));
    STATUS(d_info, 1);
}
SDCZ(potrs_batched, potrsBatched);

ROW(getrf, (ptr handle, dim m, dim n, ptr A, dim lda, ptr Workspace, ptr devIpiv, ptr devInfo))
{
    WRITE(A, matrix(m, n, lda));
    OPTIONAL(WRITE_AS, devIpiv, sizeof(int), least(m, n));
    STATUS(devInfo, 1);
}
SDCZ(getrf, getrf);

ROW(getrs, (ptr handle, int trans, dim n, dim nrhs, ptr A, dim lda, ptr devIpiv, ptr B, dim ldb, ptr devInfo))
{
    READ(A, matrix(n, n, lda));
    OPTIONAL(READ_PIVOTS, devIpiv, sizeof(int), n, n);
    WRITE(B, matrix(n, nrhs, ldb));
    STATUS(devInfo, 1);
}
SDCZ(getrs, getrs);

ROW(geqrf, (ptr handle, dim m, dim n, ptr A, dim lda, ptr TAU, ptr Workspace, integer Lwork, ptr devInfo))
{
    WRITE(A, matrix(m, n, lda));
    WRITE(TAU, least(m, n));
    OPTIONAL(WRITE, Workspace, Lwork);
    STATUS(devInfo, 1);
}
SDCZ(geqrf, geqrf);

ROW(orgqr, (ptr handle, dim m, dim n, dim k, ptr A, dim lda, ptr tau, ptr work, integer lwork, ptr info))
{
    WRITE(A, matrix(m, n, lda));
    READ(tau, k);
    OPTIONAL(WRITE, work, lwork);
    STATUS(info, 1);
}
SD(orgqr, orgqr);
CZ(orgqr, ungqr);

ROW(ormqr, (ptr handle, int side, int trans, dim m, dim n, dim k, ptr A, dim lda, ptr tau, ptr C, dim ldc, ptr work,
            integer lwork, ptr devInfo))
{
    READ(A, matrix(side == CUBLAS_SIDE_LEFT ? m : n, k, lda));
    READ(tau, k);
    WRITE(C, matrix(m, n, ldc));
    OPTIONAL(WRITE, work, lwork);
    STATUS(devInfo, 1);
}
SD(ormqr, ormqr);
CZ(ormqr, unmqr);

ROW(sytrf, (ptr handle, int uplo, dim n, ptr A, dim lda, ptr ipiv, ptr work, integer lwork, ptr info))
{
    WRITE(A, matrix(n, n, lda));
    OPTIONAL(WRITE_AS, ipiv, sizeof(int), n);
    OPTIONAL(WRITE, work, lwork);
    STATUS(info, 1);
}
SDCZ(sytrf, sytrf);

ROW(syevd, (ptr handle, int jobz, int uplo, dim n, ptr A, dim lda, ptr W, ptr work, integer lwork, ptr info))
{
    WRITE(A, matrix(n, n, lda));
    WRITE_AS(W, OTHER, n);
    OPTIONAL(WRITE, work, lwork);
    STATUS(info, 1);
}
SD(syevd, syevd);
CZ(syevd, heevd);

ROW(syevj,
    (ptr handle, int jobz, int uplo, dim n, ptr A, dim lda, ptr W, ptr work, integer lwork, ptr info, ptr params))
{
    body_syevd(call, handle, jobz, uplo, n, A, lda, W, work, lwork, info);
}
SD(syevj, syevj);
CZ(syevj, heevj);

ROW(syevj_batched, (ptr handle, int jobz, int uplo, dim n, ptr A, dim lda, ptr W, ptr work, integer lwork, ptr info,
                    ptr params, dim batchSize))
{
    WRITE(A, matrix(n, n * batchSize, lda));
    WRITE_AS(W, OTHER, n * batchSize);
    OPTIONAL(WRITE, work, lwork);
    STATUS(info, batchSize);
}
SD(syevj_batched, syevjBatched);
CZ(syevj_batched, heevjBatched);

ROW(gesvd, (ptr handle, int jobu, int jobvt, dim m, dim n, ptr A, dim lda, ptr S, ptr U, integer ldu, ptr VT,
            integer ldvt, ptr work, integer lwork, ptr rwork, ptr info))
{
    WRITE(A, matrix(m, n, lda));
    WRITE_AS(S, OTHER, least(m, n));
    WRITE(U, matrix(m, vectors_for(jobu, m, least(m, n)), ldu));
    WRITE(VT, matrix(vectors_for(jobvt, n, least(m, n)), n, ldvt));
    OPTIONAL(WRITE, work, lwork);
    STATUS(info, 1);
}
SDCZ(gesvd, gesvd);

ROW(gesvdj, (ptr handle, int jobz, int econ, dim m, dim n, ptr A, dim lda, ptr S, ptr U, integer ldu, ptr V,
             integer ldv, ptr work, integer lwork, ptr info, ptr params))
{
    WRITE(A, matrix(m, n, lda));
    WRITE_AS(S, OTHER, least(m, n));
    WRITE(U, WANTS_VECTORS ? matrix(m, econ ? least(m, n) : m, ldu) : CG_DOUBT);
    WRITE(V, WANTS_VECTORS ? matrix(n, econ ? least(m, n) : n, ldv) : CG_DOUBT);
    OPTIONAL(WRITE, work, lwork);
    STATUS(info, 1);
}
SDCZ(gesvdj, gesvdj);

ROW(gesvdj_batched, (ptr handle, int jobz, dim m, dim n, ptr A, dim lda, ptr S, ptr U, integer ldu, ptr V, integer ldv,
                     ptr work, integer lwork, ptr info, ptr params, dim batchSize))
{
    WRITE(A, matrix(m, n * batchSize, lda));
    WRITE_AS(S, OTHER, least(m, n) * batchSize);
    WRITE(U, WANTS_VECTORS ? matrix(m, m * batchSize, ldu) : CG_DOUBT);
    WRITE(V, WANTS_VECTORS ? matrix(n, n * batchSize, ldv) : CG_DOUBT);
    OPTIONAL(WRITE, work, lwork);
    STATUS(info, batchSize);
}
SDCZ(gesvdj_batched, gesvdjBatched);

ROW(generic_potrf,
    (ptr handle, ptr params, int uplo, dim n, int dataTypeA, ptr A, dim lda, int computeType, ptr bufferOnDevice,
     wide workspaceInBytesOnDevice, ptr bufferOnHost, wide workspaceInBytesOnHost, ptr info))
{
    WRITE_AS(A, cg_size_of(dataTypeA), matrix(n, n, lda));
    WORKSPACE;
    STATUS(info, 1);
}
GENERIC(generic_potrf, potrf);

ROW(generic_potrs, (ptr handle, ptr params, int uplo, dim n, dim nrhs, int dataTypeA, ptr A, dim lda, int dataTypeB,
                    ptr B, dim ldb, ptr info))
{
    READ_AS(A, cg_size_of(dataTypeA), matrix(n, n, lda));
    WRITE_AS(B, cg_size_of(dataTypeB), matrix(n, nrhs, ldb));
    STATUS(info, 1);
}
GENERIC(generic_potrs, potrs);

ROW(generic_getrf,
    (ptr handle, ptr params, dim m, dim n, int dataTypeA, ptr A, dim lda, ptr ipiv, int computeType, ptr bufferOnDevice,
     wide workspaceInBytesOnDevice, ptr bufferOnHost, wide workspaceInBytesOnHost, ptr info))
{
    WRITE_AS(A, cg_size_of(dataTypeA), matrix(m, n, lda));
    OPTIONAL(WRITE_AS, ipiv, sizeof(int64_t), least(m, n));
    WORKSPACE;
    STATUS(info, 1);
}
GENERIC(generic_getrf, getrf);

ROW(generic_getrs, (ptr handle, ptr params, int trans, dim n, dim nrhs, int dataTypeA, ptr A, dim lda, ptr ipiv,
                    int dataTypeB, ptr B, dim ldb, ptr info))
{
    READ_AS(A, cg_size_of(dataTypeA), matrix(n, n, lda));
    OPTIONAL(READ_PIVOTS, ipiv, sizeof(int64_t), n, n);
    WRITE_AS(B, cg_size_of(dataTypeB), matrix(n, nrhs, ldb));
    STATUS(info, 1);
}
GENERIC(generic_getrs, getrs);

ROW(generic_geqrf,
    (ptr handle, ptr params, dim m, dim n, int dataTypeA, ptr A, dim lda, int dataTypeTau, ptr tau, int computeType,
     ptr bufferOnDevice, wide workspaceInBytesOnDevice, ptr bufferOnHost, wide workspaceInBytesOnHost, ptr info))
{
    WRITE_AS(A, cg_size_of(dataTypeA), matrix(m, n, lda));
    WRITE_AS(tau, cg_size_of(dataTypeTau), least(m, n));
    WORKSPACE;
    STATUS(info, 1);
}
GENERIC(generic_geqrf, geqrf);

ROW(generic_syevd, (ptr handle, ptr params, int jobz, int uplo, dim n, int dataTypeA, ptr A, dim lda, int dataTypeW,
                    ptr W, int computeType, ptr bufferOnDevice, wide workspaceInBytesOnDevice, ptr bufferOnHost,
                    wide workspaceInBytesOnHost, ptr info))
{
    WRITE_AS(A, cg_size_of(dataTypeA), matrix(n, n, lda));
    WRITE_AS(W, cg_size_of(dataTypeW), n);
    WORKSPACE;
    STATUS(info, 1);
}
GENERIC(generic_syevd, syevd);

ROW(generic_syev_batched, (ptr handle, ptr params, int jobz, int uplo, dim n, int dataTypeA, ptr A, dim lda,
                           int dataTypeW, ptr W, int computeType, ptr bufferOnDevice, wide workspaceInBytesOnDevice,
                           ptr bufferOnHost, wide workspaceInBytesOnHost, ptr info, dim batchSize))
{
    WRITE_AS(A, cg_size_of(dataTypeA), matrix(n, cg_times(n, batchSize), lda));
    WRITE_AS(W, cg_size_of(dataTypeW), cg_times(n, batchSize));
    WORKSPACE;
    STATUS(info, batchSize);
}
GENERIC(generic_syev_batched, syevBatched);

/* These pivots have signs that mark blocks, so only their extent is checked. */
ROW(generic_sytrs,
    (ptr handle, int uplo, dim n, dim nrhs, int dataTypeA, ptr A, dim lda, ptr ipiv, int dataTypeB, ptr B, dim ldb,
     ptr bufferOnDevice, wide workspaceInBytesOnDevice, ptr bufferOnHost, wide workspaceInBytesOnHost, ptr info))
{
    READ_AS(A, cg_size_of(dataTypeA), matrix(n, n, lda));
    OPTIONAL(READ_AS, ipiv, sizeof(int64_t), n);
    WRITE_AS(B, cg_size_of(dataTypeB), matrix(n, nrhs, ldb));
    WORKSPACE;
    STATUS(info, 1);
    ONLY_IF(!ipiv);
}
GENERIC(generic_sytrs, sytrs);

ROW(generic_gesvd,
    (ptr handle, ptr params, int jobu, int jobvt, dim m, dim n, int dataTypeA, ptr A, dim lda, int dataTypeS, ptr S,
     int dataTypeU, ptr U, integer ldu, int dataTypeVT, ptr VT, integer ldvt, int computeType, ptr bufferOnDevice,
     wide workspaceInBytesOnDevice, ptr bufferOnHost, wide workspaceInBytesOnHost, ptr info))
{
    WRITE_AS(A, cg_size_of(dataTypeA), matrix(m, n, lda));
    WRITE_AS(S, cg_size_of(dataTypeS), least(m, n));
    WRITE_AS(U, cg_size_of(dataTypeU), matrix(m, vectors_for(jobu, m, least(m, n)), ldu));
    WRITE_AS(VT, cg_size_of(dataTypeVT), matrix(vectors_for(jobvt, n, least(m, n)), n, ldvt));
    WORKSPACE;
    STATUS(info, 1);
}
GENERIC(generic_gesvd, gesvd);
