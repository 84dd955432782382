// Each thread reads its right-hand neighbour's slot, but the shared tile has no slot for the last thread's.
// expect: kind=out-of-bounds access=read space=shared allocation=256
#include "example.h"

constexpr int THREADS = 64;

template <int HALO> __global__ void differences(const float *in, float *out)
{
    __shared__ float tile[THREADS + HALO];
    for (int i = threadIdx.x; i < THREADS + HALO; i += blockDim.x)
        tile[i] = in[i];
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x + 1] - tile[threadIdx.x]; // HERE
}

int main(int argc, char **argv)
{
    float *in, *out;
    CHECK(cudaMalloc(&in, (THREADS + 1) * sizeof(float)));
    CHECK(cudaMalloc(&out, THREADS * sizeof(float)));
    CHECK(cudaMemset(in, 0, (THREADS + 1) * sizeof(float)));
    if (given(argc, argv, "fixed"))
        differences<1><<<1, THREADS>>>(in, out);
    else
        differences<0><<<1, THREADS>>>(in, out);
    printf("the last difference is %g\n", fetch(out + THREADS - 1));
    CHECK(cudaFree(in));
    CHECK(cudaFree(out));
}
