// A module that is large enough for its kernels to get proxies, for proxies.c.
__device__ int total;

extern "C" __global__ void add_to_total(const int *values, int index)
{
    total += values[index];
}

extern "C" __global__ void read_total(int *out)
{
    *out = total;
}

extern "C" __global__ void through_shared(int *out, int index)
{
    extern __shared__ volatile int row[];
    row[(96 << 8) - 1] = 7;
    out[index] = row[(96 << 8) - 1];
}

/* These make the cubin large enough for proxies, with variables that are small enough. */
__device__ int ballast[60000] = {1};

extern "C" __global__ void long_sum(volatile int *values)
{
#pragma unroll
    for (int i = 0; i < 1000; i++)
        values[0] += values[1];
}

extern "C" __global__ void read_ballast(int *out)
{
    *out = ballast[*out];
}
