// Calls that use every byte of their buffers and no more, though a careless size formula would say otherwise.
// expect: clean
// flags: -lcublas
#include "case.h"

#include <cublas_v2.h>

#define BLAS_OK(call) REQUIRE((call) == CUBLAS_STATUS_SUCCESS)

int main()
{
    const int m = 5, n = 7, k = 3, lda = 16;
    const float one = 1.0f, zero = 0.0f;
    cublasHandle_t handle;
    BLAS_OK(cublasCreate(&handle));

    // The last column needs no padding.
    float *a = filled((k - 1) * lda + m, 1.0f), *b = filled(k * n, 2.0f), *c = filled(m * n, 0.0f);
    BLAS_OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, a, lda, b, k, &zero, c, m));
    REQUIRE(to_host(c, m * n) == std::vector<float>(m * n, 6.0f));

    // With no inner dimension, the inputs aren't read.
    BLAS_OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, 0, &one, b + k * n, lda, b + k * n, 1, &one, c, m));

    // A negative increment walks the same elements from the other end.
    float *x = filled((n - 1) * 3 + 1, 1.0f), *y = filled(n, 0.0f);
    BLAS_OK(cublasSaxpy(handle, n, &one, x, -3, y, 1));

    // A packed triangle, and one matrix for a whole batch.
    float *packed = filled(n * (n + 1) / 2, 1.0f), *batch = filled(4 * m * n, 0.0f);
    BLAS_OK(cublasSspmv(handle, CUBLAS_FILL_MODE_LOWER, n, &one, packed, x, 3, &one, y, 1));
    REQUIRE(to_host(y, n) == std::vector<float>(n, 8.0f));
    BLAS_OK(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, a, lda, 0, b, k, 0, &zero, batch,
                                      m, m * n, 4));

    // A scalar on the device.
    float *dot = filled(1, 0.0f);
    BLAS_OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    BLAS_OK(cublasSdot(handle, n, y, 1, x, 3, dot));
    REQUIRE(to_host(dot, 1)[0] == 56.0f);
    BLAS_OK(cublasDestroy(handle));
}
