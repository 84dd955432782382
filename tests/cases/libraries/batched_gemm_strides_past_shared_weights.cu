// One weight matrix serves a whole batch but is given a batch stride, so cuBLAS reads five matrices that aren't there.
// expect: kind=out-of-bounds access=read space=global allocation=256
// flags: -lcublas
#include "case.h"

#include <cublas_v2.h>

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    const int n = 8, size = n * n, batch = 6;
    float *inputs = filled(batch * size, 1.0f), *weights = filled(size, 2.0f), *outputs = filled(batch * size, 0.0f);
    cublasHandle_t handle;
    REQUIRE(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
    const float one = 1.0f, zero = 0.0f;
    const long long weight_stride = bug ? size : 0;
    REQUIRE(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, inputs, n, size, weights, n,
                                      weight_stride, &zero, outputs, n, size, batch) == CUBLAS_STATUS_SUCCESS);
    finish_kernels();
    const std::vector<float> result = to_host(outputs, batch * size);
    printf("second product starts with %g\n", result[size]);
    if (!bug)
        REQUIRE(result == std::vector<float>(batch * size, 2.0f * n));
    REQUIRE(cublasDestroy(handle) == CUBLAS_STATUS_SUCCESS);
    for (float *buffer : {inputs, weights, outputs})
        CUDA_OK(cudaFree(buffer));
}
