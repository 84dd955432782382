// A pool with maxSize is filled exactly, with blocks of 1 MiB.
// expect: clean
#include "case.h"

int main()
{
    const size_t block = 1 << 20, count = 64;
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, 0};
    properties.maxSize = block * count;
    cudaMemPool_t pool;
    CUDA_OK(cudaMemPoolCreate(&pool, &properties));
    std::vector<void *> blocks(count);
    for (size_t i = 0; i < count; i++) {
        cudaError_t status = cudaMallocFromPoolAsync(&blocks[i], block, pool, 0);
        if (status != cudaSuccess)
            fprintf(stderr, "block %zu of %zu\n", i + 1, count);
        CUDA_OK(status);
    }
    for (void *each : blocks)
        CUDA_OK(cudaFreeAsync(each, 0));
    finish_kernels();
}
