// Kernels for test_unwritten.py. A load whose use must be reported is on a line that ends in BAD.
#define KERNEL extern "C" __global__ void

KERNEL fold_windows(const float *windows, int count, float *gradient)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        gradient[i] += windows[2 * i] + windows[2 * i + 1]; // BAD
}

KERNEL block_sum(const float *values, int count, int idle_warps_store, float *sum)
{
    __shared__ float totals[8];
    const bool has_input = threadIdx.x < count;
    float mine = has_input ? values[threadIdx.x] : 0.0f;
    for (int step = 16; step; step /= 2)
        asm volatile("{.reg .f32 t; shfl.sync.down.b32 t, %0, %1, 31, -1; add.f32 %0, %0, t;}"
                     : "+f"(mine)
                     : "r"(step));
    if (threadIdx.x % 32 == 0 && (has_input || idle_warps_store))
        totals[threadIdx.x / 32] = mine;
    __syncthreads();
    if (threadIdx.x == 0) {
        float all = 0;
        for (int warp = 0; warp < blockDim.x / 32; ++warp)
            all += totals[warp]; // BAD
        *sum = all;
    }
}

struct alignas(16) Particle {
    double mass;
    int kind;
};

KERNEL padded_particles(Particle *first, Particle *second, const float4 *weights, int count, float *sum)
{
    __shared__ Particle staged[64];
    first[threadIdx.x].mass = 2.0;
    first[threadIdx.x].kind = threadIdx.x;
    __syncthreads();
    staged[threadIdx.x] = first[63 - threadIdx.x];
    __syncthreads();
    second[threadIdx.x] = staged[63 - threadIdx.x];
    __syncthreads();
    const float4 four = weights[threadIdx.x / 4];
    const float lanes[] = {four.x, four.y, four.z, four.w};
    float weight = 0;
#pragma unroll
    for (int lane = 0; lane < 4; ++lane)
        weight = lane == threadIdx.x % 4 && threadIdx.x < count ? lanes[lane] : weight;
    if (threadIdx.x < count)
        atomicAdd(sum, weight * second[63 - threadIdx.x].kind);
}

KERNEL dynamic_array(int written, int *out)
{
    extern __shared__ int slots[];
    if (threadIdx.x < written)
        slots[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = slots[15 - threadIdx.x] + 1; // BAD
}

KERNEL local_array(int written, int index, int *out)
{
    int items[12];
    for (int i = 0; i < written; i++)
        items[i] = i * index;
    *out = items[index] + 1; // BAD
}

KERNEL sum_in_loop(const double *in, int count, int keep, double *out)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += in[i]; // BAD
    if (keep)
        *out = sum;
}

KERNEL vector_lanes(const int4 *in, int lanes, int *out)
{
    int x, y, z, w;
    asm("ld.v4.b32 {%0, %1, %2, %3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(in)); // BAD
    *out = x + (lanes > 1 ? y : 0) + (lanes > 2 ? z : 0) + (lanes > 3 ? w : 0);
}

KERNEL counted(int *bins)
{
    asm volatile("red.add.u32 [%0], 1;" : : "l"(bins + threadIdx.x) : "memory"); // BAD
}

KERNEL compared(const int *in, int *out)
{
    if (in[threadIdx.x] > 100) // BAD
        out[threadIdx.x] = 1;
}

KERNEL as_index(const unsigned *in, unsigned first, const int *table, int *out)
{
    const unsigned index = in[threadIdx.x]; // BAD
    out[threadIdx.x] = table[index - first];
}

KERNEL warp_sum(const int *in, int count, int *out)
{
    int mine = in[threadIdx.x] * 3; // BAD
    for (int step = 16; step; step /= 2) {
        int other;
        asm volatile("shfl.sync.down.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(mine), "r"(step));
        mine += threadIdx.x + step < count ? other : 0;
    }
    if (threadIdx.x == 0)
        *out = mine;
}

KERNEL through_shared(const int *in, int *out)
{
    __shared__ int squares[8];
    squares[threadIdx.x] = in[threadIdx.x] * 3; // BAD
    __syncthreads();
    out[threadIdx.x] = squares[7 - threadIdx.x];
}

KERNEL copied_or_computed(const int *in, int count, int *out)
{
    int value = in[threadIdx.x]; // BAD
    for (int i = 0; i < count; i++)
        value = value * 3 + i;
    out[threadIdx.x] = value;
}

KERNEL masked_load(const int *in, int count, int *out)
{
    int value = 0;
    asm("{.reg .pred p; setp.lt.s32 p, %2, %3; @p ld.b32 %0, [%1];}"
        : "+r"(value)
        : "l"(in + threadIdx.x), "r"(threadIdx.x), "r"(count)); // BAD
    out[threadIdx.x] = value + 1;
}

// A few words hold the pattern, as random data may.
KERNEL chance_match(unsigned *words, unsigned pattern, int copies, unsigned *out)
{
    if (threadIdx.x < copies)
        words[3 + 2 * threadIdx.x] = pattern;
    __syncthreads();
    out[threadIdx.x] = words[threadIdx.x] + 1; // BAD
}

KERNEL dropped_results(const float *in, int count, float *out)
{
    const float x = in[threadIdx.x];
    float y;
    asm volatile("fma.rn.f32 %0, %1, %1, %1;" : "=f"(y) : "f"(x));
    if (x > 5)
        asm volatile("add.f32 %0, %0, %0;" : "+f"(y));
    out[threadIdx.x] = threadIdx.x < count ? y : 0;
}

KERNEL masked_integers(const int *in, const int *table, int count, int *out)
{
    const int x = in[threadIdx.x];
    int valid;
    asm("set.lt.s32.s32 %0, %1, %2;" : "=r"(valid) : "r"(threadIdx.x), "r"(count));
    int clamped;
    asm("{min.s32 %0, %1, 7; max.s32 %0, %0, 1;}" : "=r"(clamped) : "r"(x));
    out[threadIdx.x] = (x & valid) + x * -valid + (table[clamped] & valid);
    if ((x > 2) & (threadIdx.x < count))
        out[threadIdx.x] = 0;
}

// Each word gets only its low bytes, and these equal the pattern's.
KERNEL partly_written(unsigned *words, unsigned pattern, unsigned *out)
{
    *(volatile unsigned short *)&words[threadIdx.x] = pattern;
    __syncthreads();
    const unsigned word = words[threadIdx.x];
    out[threadIdx.x] = (word & 0xff) + (unsigned short)word + (short)word + ((const short *)words)[2 * threadIdx.x];
}

// The lanes that the result doesn't depend on add up slots that nobody wrote.
KERNEL tree_in_shared(int *out)
{
    __shared__ int slots[16];
    slots[threadIdx.x] = threadIdx.x;
    for (int step = 4; step; step /= 2) {
        __syncthreads();
        const int sum = slots[threadIdx.x] + slots[threadIdx.x + step];
        __syncthreads();
        slots[threadIdx.x] = sum;
    }
    if (threadIdx.x == 0)
        *out = slots[0];
}

KERNEL written_after_reading(int *values, int *out)
{
    const int old = values[threadIdx.x];
    values[threadIdx.x] = 5;
    __syncthreads();
    out[threadIdx.x] = old;
    out[8 + threadIdx.x] = values[7 - threadIdx.x] + 1;
}

KERNEL add_one(unsigned *words)
{
    words[threadIdx.x] += 1; // BAD
}

KERNEL scaled_vectors(const float4 *__restrict__ in, float4 *out)
{
    const float4 v = in[threadIdx.x]; // BAD
    out[threadIdx.x] = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};
}

KERNEL total(const float *in, int count, float *out)
{
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += in[i]; // BAD
    *out = sum;
}

KERNEL float_atomic(float *bins)
{
    asm volatile("red.global.add.f32 [%0], 1.0;" : : "l"(bins + threadIdx.x) : "memory"); // BAD
}
