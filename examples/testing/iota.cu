#include "iota.h"

__global__ void iota(int *values)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = i;
}

int last_of_iota(int count)
{
    int *values, last;
    if (cudaMalloc(&values, count * sizeof(int)) != cudaSuccess)
        return -1;
    iota<<<(count + 255) / 256, 256>>>(values);
    cudaError_t status = cudaMemcpy(&last, values + count - 1, sizeof last, cudaMemcpyDeviceToHost);
    cudaFree(values);
    return status == cudaSuccess ? last : -1;
}
