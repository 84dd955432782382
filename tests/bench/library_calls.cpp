// Prints the nanoseconds that each of a few calls takes. time_library_calls.py has the rest.
#include "tests/mocks/libraries.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <dlfcn.h>

template <class Call> static void measure(const char *name, Call call)
{
    constexpr int rounds = 50, calls = 2000;
    double best = 1e9;
    for (int round = 0; round < rounds; round++) {
        auto start = std::chrono::steady_clock::now();
        for (int index = 0; index < calls; index++)
            call();
        best =
            std::min(best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
    }
    printf("%s %.0f\n", name, best / calls);
}

static float *buffer()
{
    CUdeviceptr address = 0;
    cuMemAlloc(&address, 1 << 16);
    return (float *)address;
}

int main()
{
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 1;
    ((struct mock *)dlsym(RTLD_DEFAULT, "mock"))->is_idle = 1;
    // A real program has many buffers to search among.
    for (int index = 0; index < 1000; index++)
        buffer();
    float *a = buffer(), *b = buffer(), *c = buffer(), *d = buffer(), *work = buffer(), one = 1, zero = 0;

    cublasHandle_t blas;
    cublasCreate(&blas);
    measure("cublasSgemm",
            [&] { cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, 64, 64, 64, &one, a, 64, b, 64, &zero, c, 64); });

    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixLayout_t layouts[3];
    cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue);
    cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &d, sizeof d);
    for (auto &layout : layouts)
        cublasLtMatrixLayoutCreate(&layout, CUDA_R_16BF, 64, 64, 64);
    measure("cublasLtMatmul", [&] {
        cublasLtMatmul(nullptr, matmul, &one, a, layouts[0], b, layouts[1], &zero, c, layouts[2], c, layouts[2],
                       nullptr, work, 1 << 16, nullptr);
    });

    cudnnTensorDescriptor_t images, channels;
    cudnnCreateTensorDescriptor(&images);
    cudnnCreateTensorDescriptor(&channels);
    cudnnSetTensor4dDescriptor(images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 2, 4, 8, 8);
    cudnnSetTensor4dDescriptor(channels, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 4, 1, 1);
    measure("cudnnBatchNormalizationForwardInference", [&] {
        cudnnBatchNormalizationForwardInference(nullptr, CUDNN_BATCHNORM_SPATIAL, &one, &zero, images, a, images, b,
                                                channels, c, d, work, work, 1e-3);
    });

    cufftHandle plan;
    cufftPlan2d(&plan, 16, 16, CUFFT_R2C);
    measure("cufftExecR2C", [&] { cufftExecR2C(plan, a, (cufftComplex *)b); });
}
