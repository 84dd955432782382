// Uses every state space, recursion, barriers, atomics and warp instructions. Launch 64 threads, with 256 bytes of
// dynamic shared memory, words that count up from 0 in `in`, n = 3 and scale = 2.5. EXPECT gives each word of `out`.
__constant__ int table[4] = {10, 20, 30, 40};
__device__ int counter = 5;
__device__ int *to_counter = &counter;

__device__ __noinline__ int sum(const int *values, int count)
{
    return count ? values[count - 1] + sum(values, count - 1) : 0;
}

extern "C" __global__ void instructions(int *out, const int *in, int n, float scale)
{
    __shared__ int tile[64];
    extern __shared__ int doubled[];
    int own[8];
    int thread = threadIdx.x;
    tile[thread] = in[thread];
    doubled[thread] = 2 * thread;
    __syncthreads();
    for (int i = 0; i < 8; i++)
        own[i] = i * n;
    int total = tile[63 - thread];
    for (int distance = 16; distance; distance /= 2)
        total += __shfl_down_sync(~0U, total, distance);
    unsigned odd = __ballot_sync(~0U, thread & 1);
    atomicAdd(to_counter, 1);
    int few = __syncthreads_count(thread < 7);
    if (thread != 0)
        return;
    int4 vector = reinterpret_cast<const int4 *>(in)[n];
    *out++ = total;                                // EXPECT 1520
    *out++ = sum(own, 8);                          // EXPECT 84
    *out++ = sum(tile, 4);                         // EXPECT 6
    *out++ = sum(table, n) + table[n];             // EXPECT 100
    *out++ = odd >> 24;                            // EXPECT 170
    *out++ = counter;                              // EXPECT 69
    *out++ = few;                                  // EXPECT 7
    *out++ = scale * -3;                           // EXPECT -7
    *out++ = doubled[10] / -n;                     // EXPECT -6
    *out++ = -doubled[10] % n;                     // EXPECT -2
    *out++ = vector.x + vector.w;                  // EXPECT 27
    *out++ = (signed char)(n * 50) >> 1;           // EXPECT -53
    *out++ = __umulhi(-n, 1000);                   // EXPECT 999
    *out++ = (long long)-n * 3000000000LL >> 32;   // EXPECT -3
    *out++ = __clz(n) + __popc(n) + __ffs(n << 4); // EXPECT 37
    *out++ = __byte_perm(n, 0x80, 0x7740);         // EXPECT 32771
    *out++ = (unsigned)-n > 5U ? min(-n, 2) : 1;   // EXPECT -3
    *out++ = sqrt(scale * 2.5) * 100;              // EXPECT 250
}
