// Staging buffers from a pool of host memory. By default only the CPU and the copy engines can reach such a pool.
// `./case default` takes CUDA 13's default host pool; `./case shared` first gives the device access.
// expect: clean
#include "case.h"

__global__ void twice(int *values)
{
    values[threadIdx.x] *= 2;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    cudaStream_t stream;
    CUDA_OK(cudaStreamCreate(&stream));
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeHostNuma, 0};
    cudaMemLocation host = {cudaMemLocationTypeHost, 0};
    cudaMemPool_t pool;
    if (!strcmp(mode, "default"))
        CUDA_OK(cudaMemGetDefaultMemPool(&pool, &host, cudaMemAllocationTypePinned));
    else
        CUDA_OK(cudaMemPoolCreate(&pool, &properties));
    cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    if (!strcmp(mode, "shared"))
        CUDA_OK(cudaMemPoolSetAccess(pool, &access, 1));

    int *staging;
    CUDA_OK(cudaMallocFromPoolAsync(&staging, 256 * sizeof(int), pool, stream));
    CUDA_OK(cudaStreamSynchronize(stream));
    for (int i = 0; i < 256; i++)
        staging[i] = i;
    int *values = filled(256, 0);
    CUDA_OK(cudaMemcpyAsync(values, staging, 256 * sizeof(int), cudaMemcpyDefault, stream));
    twice<<<1, 256, 0, stream>>>(values);
    CUDA_OK(cudaFreeAsync(staging, stream));
    finish_kernels();
    REQUIRE(to_host(values, 256)[255] == 510);
    CUDA_OK(cudaFree(values));
}
