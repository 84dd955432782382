// The most that a pool has had in use, after one buffer was taken and given back a hundred times.
// expect: clean
#include "case.h"

int main()
{
    cudaMemPool_t pool;
    CUDA_OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    for (int i = 0; i < 100; i++) {
        void *buffer;
        CUDA_OK(cudaMallocAsync(&buffer, 1 << 20, 0));
        CUDA_OK(cudaFreeAsync(buffer, 0));
        finish_kernels();
    }
    unsigned long long most;
    CUDA_OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most));
    printf("most in use: %llu\n", most);
    REQUIRE(most == 1 << 20);
}
