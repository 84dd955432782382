#include "proof.h"

#include <algorithm>
#include <cusolverDn.h>

static cusolverDnHandle_t handle;
static cusolverDnParams_t params;
static syevjInfo_t eigen;
static gesvdjInfo_t singular;
// Any workspace of this many elements is enough for such small matrices.
constexpr int m = 7, n = 5, k = 3, lda = 11, ldb = 13, batch = 3, room = 1 << 19;
constexpr auto UPPER = CUBLAS_FILL_MODE_UPPER, LOWER = CUBLAS_FILL_MODE_LOWER;
constexpr auto VECTORS = CUSOLVER_EIG_MODE_VECTOR;
constexpr auto F64 = CUDA_R_64F;

#define ONE(name, ...) PROVE(cusolverDn##name, handle, __VA_ARGS__)
#define SD(name, ...) ONE(S##name, __VA_ARGS__), ONE(D##name, __VA_ARGS__)
#define CZ(name, ...) ONE(C##name, __VA_ARGS__), ONE(Z##name, __VA_ARGS__)
#define SDCZ(name, ...) SD(name, __VA_ARGS__), CZ(name, __VA_ARGS__)
#define MATRIX(name, rows, columns, ...) dominant(data(name, mat(rows, columns, lda), ##__VA_ARGS__), lda)
#define A(rows, columns, ...) MATRIX("A", rows, columns, ##__VA_ARGS__)
#define OTHER(name, rows, columns, ...) data(name, mat(rows, columns, ldb), ##__VA_ARGS__)
#define WORK(name) scratch(name, room), room
#define WORKSPACES(count) \
    scratch("bufferOnDevice", 16 * room, 1), 16 * room, host.data(), host.size(), data("info", count)

int set_up()
{
    return cusolverDnCreate(&handle) || cusolverDnCreateParams(&params) || cusolverDnCreateSyevjInfo(&eigen) ||
           cusolverDnCreateGesvdjInfo(&singular);
}

// With `room` elements gesvd runs past its workspace, so it gets what it asks for.
static int gesvd_workspace()
{
    int most = 0;
    for (auto query : {cusolverDnSgesvd_bufferSize, cusolverDnDgesvd_bufferSize, cusolverDnCgesvd_bufferSize,
                       cusolverDnZgesvd_bufferSize}) {
        int elements = 0;
        query(handle, m, n, &elements);
        most = std::max(most, elements);
    }
    return most;
}

void cases()
{
    std::vector<char> host(16 * room);
    const std::vector<int64_t> pivots = {1, 2, 3, 4, 5};
    SDCZ(potrf, UPPER, n, A(n, n), lda, WORK("Workspace"), data("devInfo", 1));
    SDCZ(potri, LOWER, n, A(n, n), lda, WORK("work"), data("devInfo", 1));
    SDCZ(potrs, LOWER, n, k, A(n, n), lda, OTHER("B", n, k), ldb, data("devInfo", 1));
    SDCZ(potrfBatched, LOWER, n, each(MATRIX("Aarray", n, n), batch), lda, data("infoArray", batch), batch);
    SDCZ(potrsBatched, LOWER, n, 1, each(A(n, n), batch), lda, each(OTHER("B", n, 1), batch), ldb, data("d_info", 1),
         batch);
    SDCZ(getrf, m, n, A(m, n), lda, Host{spare_memory()}, data("devIpiv", n), data("devInfo", 1));
    SDCZ(getrs, CUBLAS_OP_N, n, k, A(n, n), lda, indices("devIpiv", pivots, n + 1), OTHER("B", n, k), ldb,
         data("devInfo", 1));
    SDCZ(geqrf, m, n, A(m, n), lda, data("TAU", n), WORK("Workspace"), data("devInfo", 1));
#define GENERATE m, n, k, A(m, n), lda, data("tau", k), WORK("work"), data("info", 1)
    SD(orgqr, GENERATE), CZ(ungqr, GENERATE);
    SD(ormqr, CUBLAS_SIDE_LEFT, CUBLAS_OP_N, m, n, k, A(m, k), lda, data("tau", k), OTHER("C", m, n), ldb, WORK("work"),
       data("devInfo", 1));
    CZ(unmqr, CUBLAS_SIDE_RIGHT, CUBLAS_OP_N, m, n, k, A(n, k), lda, data("tau", k), OTHER("C", m, n), ldb,
       WORK("work"), data("devInfo", 1));
    SDCZ(sytrf, LOWER, n, A(n, n), lda, data("ipiv", n), WORK("work"), data("info", 1));
    ONE(Xpotrf, params, LOWER, n, F64, A(n, n, 8), lda, F64, WORKSPACES(1));
    ONE(Xpotrs, params, LOWER, n, k, F64, A(n, n, 8), lda, F64, OTHER("B", n, k, 8), ldb, data("info", 1));
    ONE(Xgetrf, params, m, n, F64, A(m, n, 8), lda, data("ipiv", n), F64, WORKSPACES(1));
    ONE(Xgetrs, params, CUBLAS_OP_N, n, k, F64, A(n, n, 8), lda, indices("ipiv", pivots), F64, OTHER("B", n, k, 8), ldb,
        data("info", 1));
    ONE(Xgeqrf, params, m, n, F64, A(m, n, 8), lda, F64, data("tau", n, 8), F64, WORKSPACES(1));
    ONE(Xsyevd, params, VECTORS, LOWER, n, F64, A(n, n, 8), lda, F64, data("W", n, 8), F64, WORKSPACES(1));
    ONE(Xsytrs, LOWER, n, k, F64, A(n, n, 8), lda, indices("ipiv", pivots), F64, OTHER("B", n, k, 8), ldb,
        WORKSPACES(1));
    ONE(Xgesvd, params, 'A', 'S', m, n, F64, A(m, n, 8), lda, F64, data("S", n, 8), F64, OTHER("U", m, m, 8), ldb, F64,
        OTHER("VT", n, n, 8), ldb, F64, WORKSPACES(1));
    ONE(XsyevBatched, params, VECTORS, LOWER, n, F64, A(n, n * batch, 8), lda, F64, data("W", n * batch, 8), F64,
        WORKSPACES(batch), batch);
#define EIGEN(count) VECTORS, LOWER, n, A(n, n *count), lda, data("W", n *count), WORK("work"), data("info", count)
    SD(syevd, EIGEN(1)), CZ(heevd, EIGEN(1)), SD(syevj, EIGEN(1), eigen), CZ(heevj, EIGEN(1), eigen);
    SD(syevjBatched, EIGEN(batch), eigen, batch), CZ(heevjBatched, EIGEN(batch), eigen, batch);
    // The manual gives every column its padding, and U all m columns whatever the job.
    int needed = gesvd_workspace();
    SDCZ(gesvd, 'S', 'A', m, n, within(lda * n, A(m, n)), lda, data("S", n), within(ldb * m, OTHER("U", m, n)), ldb,
         within(ldb * n, OTHER("VT", n, n)), ldb, scratch("work", needed), needed, nullptr, data("info", 1));
    SDCZ(gesvdj, VECTORS, 0, m, n, A(m, n), lda, data("S", n), OTHER("U", m, m), ldb, OTHER("V", n, n), ldb,
         WORK("work"), data("info", 1), singular);
    // This form copies whole columns. A copy across the fence would fail, and the next call would get that error.
    ONE(Sgesvdj, VECTORS, 1, m, n, within(lda * n, A(m, n)), lda, data("S", n), within(ldb * n, OTHER("U", m, n)), ldb,
        within(ldb * n, OTHER("V", n, n)), ldb, WORK("work"), data("info", 1), singular);
    SDCZ(gesvdjBatched, VECTORS, m, n, A(m, n * batch), lda, data("S", n * batch), OTHER("U", m, m * batch), ldb,
         OTHER("V", n, n * batch), ldb, WORK("work"), data("info", batch), singular, batch);
}
