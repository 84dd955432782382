// The tests know these lines by their numbers.
__device__ float table[4];

__device__ __forceinline__ float next_of(const float *values, int i)
{
    return values[i + 1];
}

#ifdef LINKED
extern __device__ float elsewhere(const float *values);
#else
#define elsewhere(values) 0
#endif

extern "C" __global__ void __launch_bounds__(256) gather(float *out, const float *in, int *count)
{
    __shared__ float staged[64];
    staged[threadIdx.x] = in[threadIdx.x + 9];
    __syncthreads();
    out[threadIdx.x] = next_of(in, threadIdx.x) * staged[63 - threadIdx.x] + table[threadIdx.x] + elsewhere(in);
    atomicAdd(count, 900);
}

extern "C" __global__ void idle()
{
}
