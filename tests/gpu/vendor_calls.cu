// Calls NVIDIA's libraries beside a kernel of its own, and prints a number from each result. With an argument, its own
// kernel reads one element too many. With -DCURAND_ONLY it needs only cuRAND, whose static archive links quickly.
#include <cstdio>
#include <cstdlib>
#include <curand.h>
#include <initializer_list>
#ifndef CURAND_ONLY
#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <cusparse.h>
#endif

#define MUST(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(3)))

constexpr int N = 64;

// Makes a symmetric matrix with a heavy diagonal, which is positive definite.
__global__ void own_kernel(float *matrix, const float *noise, int shift)
{
    int row = blockIdx.x, column = threadIdx.x;
    matrix[row * N + column] = noise[row * N + column + shift] + noise[column * N + row] + (row == column) * 4.0f * N;
}

template <typename T> static T *allocate(size_t count)
{
    T *buffer;
    MUST(cudaMalloc(&buffer, count * sizeof(T)));
    return buffer;
}

static void print(const char *name, const void *buffer)
{
    float value;
    MUST(cudaMemcpy(&value, buffer, sizeof value, cudaMemcpyDeviceToHost));
    printf("%s %.4g\n", name, value);
}

#ifndef CURAND_ONLY
static void call_the_others(float *matrix, float *noise)
{
    float one = 1, zero = 0, *product = allocate<float>(N * N);
    cublasHandle_t blas;
    MUST(cublasCreate(&blas));
    MUST(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, matrix, N, noise, N, &zero, product, N));
    print("cuBLAS", product);

    cusolverDnHandle_t solver;
    int work_size;
    MUST(cusolverDnCreate(&solver));
    MUST(cusolverDnSpotrf_bufferSize(solver, CUBLAS_FILL_MODE_LOWER, N, matrix, N, &work_size));
    MUST(cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, N, matrix, N, allocate<float>(work_size + 1), work_size,
                          allocate<int>(1)));
    print("cuSOLVER", matrix);

    // cuFFT has ready-made kernels for powers of two, and may build those for other sizes at run time.
    cufftComplex *spectrum = allocate<cufftComplex>(N * N);
    for (int size : {N * N, 2 * 3 * 5 * 7 * 17}) {
        cufftHandle plan;
        MUST(cufftPlan1d(&plan, size, CUFFT_R2C, 1));
        MUST(cufftExecR2C(plan, noise, spectrum));
        print("cuFFT", spectrum);
    }

    cusparseHandle_t sparse;
    int rows[] = {0, 1, 1, 3}, *coordinates = allocate<int>(4), *offsets = allocate<int>(5);
    MUST(cudaMemcpy(coordinates, rows, sizeof rows, cudaMemcpyHostToDevice));
    MUST(cusparseCreate(&sparse));
    MUST(cusparseXcoo2csr(sparse, coordinates, 4, 4, offsets, CUSPARSE_INDEX_BASE_ZERO));
    print("cuSPARSE", offsets + 4);
}
#endif

int main(int argc, char **)
{
    float *noise = allocate<float>(N * N), *matrix = allocate<float>(N * N);
    curandGenerator_t generator;
    MUST(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    MUST(curandGenerateUniform(generator, noise, N * N));
    print("cuRAND", noise);
    own_kernel<<<N, N>>>(matrix, noise, argc - 1);
    print("own", matrix);
#ifndef CURAND_ONLY
    call_the_others(matrix, noise);
#endif
    MUST(cudaDeviceSynchronize());
}
