// The grid is rounded up to whole blocks, and the spare threads write past the end.
// expect: kind=out-of-bounds access=write space=global allocation=4000
#include "example.h"

__global__ void iota(int *values)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = i; // HERE
}

__global__ void iota_fixed(int *values, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        values[i] = i;
}

int main(int argc, char **argv)
{
    const int count = 1000, threads = 256, blocks = (count + threads - 1) / threads;
    int *values;
    CHECK(cudaMalloc(&values, count * sizeof(int)));
    if (given(argc, argv, "fixed"))
        iota_fixed<<<blocks, threads>>>(values, count);
    else
        iota<<<blocks, threads>>>(values);
    printf("the last value is %d\n", fetch(values + count - 1));
    CHECK(cudaFree(values));
}
