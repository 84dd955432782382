// Every block keeps a flag one word past its dynamic shared memory, where the hardware faults. The report must still
// give the line. BLOCKS=1 in the environment is the control.
// expect: kind=out-of-bounds access=write space=shared allocation=8192
#include "case.h"

__global__ void mark_rows(int width, int *out)
{
    extern __shared__ int row[];
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        row[i] = i;
    if (threadIdx.x == 0)
        row[width] = 1; // HERE
    __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = row[threadIdx.x] + row[width];
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    const int width = 2048, blocks = getenv("BLOCKS") ? atoi(getenv("BLOCKS")) : 2048;
    int *out = filled(blocks * 32, 0);
    mark_rows<<<blocks, 32, (width + !bug) * sizeof(int)>>>(width, out);
    finish_kernels();
    if (!bug)
        REQUIRE(to_host(out, 32)[5] == 6);
    CUDA_OK(cudaFree(out));
}
