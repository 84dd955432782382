// Kernels for test_access_checks_on_device.py that need sm_90a. An access that can go wrong is marked BAD.
#include <cooperative_groups.h>
#include <cstdint>

#define KERNEL extern "C" __global__ void

extern __shared__ __align__(1024) uint4 tiles[];

// Each holds eight halves.
#define ONES make_uint4(0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00)
#define FOUR(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])

// The strides are in units of 16 bytes.
static __device__ uint64_t describe(const uint4 *tile, uint64_t leading, uint64_t stride, uint64_t mode)
{
    return (__cvta_generic_to_shared(tile) & 0x3ffff) >> 4 | leading << 16 | stride << 32 | mode << 62;
}

template <int TRANSPOSE_A, int TRANSPOSE_B> static __device__ void multiply(float (&d)[20], uint64_t a, uint64_t b)
{
    asm volatile("wgmma.mma_async.sync.aligned.m64n40k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, "
                 "%11, %12, %13, %14, %15, %16, %17, %18, %19}, %20, %21, 1, 1, 1, %22, %23;"
                 : FOUR(d, 0), FOUR(d, 4), FOUR(d, 8), FOUR(d, 12), FOUR(d, 16)
                 : "l"(a), "l"(b), "n"(TRANSPOSE_A), "n"(TRANSPOSE_B)
                 : "memory");
}

static __device__ void begin_products()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

template <int COUNT> static __device__ void finish_products(float (&sums)[COUNT][20])
{
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
    for (int i = 0; i < 20 * COUNT; i++)
        asm volatile("" : "+f"(sums[i / 20][i % 20])::"memory");
}

static __device__ void publish_tiles()
{
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
}

// Asks the hardware where a tile ends: each 16 bytes in turn are the only ones that aren't zero. The first 1,024 bytes
// of shared memory hold the other operand, and the tile has the `units` that follow.
template <bool IS_A, int TRANSPOSE, int MODE> static __device__ void find_end(int *end, int units)
{
    uint4 *tile = tiles + 64;
    const uint64_t ones = describe(tiles, 0, 0, 0), probed = describe(tile, 192, 64, MODE);
    for (int unit = 0; unit < units; unit++) {
        for (int i = threadIdx.x; i < 64 + units; i += blockDim.x)
            tiles[i] = i < 64 || i == 64 + unit ? ONES : uint4{};
        publish_tiles();
        float sums[1][20] = {};
        begin_products();
        multiply<IS_A && TRANSPOSE, !IS_A && TRANSPOSE>(sums[0], IS_A ? probed : ones, IS_A ? ones : probed);
        finish_products(sums);
        bool is_read = false;
        for (float sum : sums[0])
            is_read |= sum != 0;
        if (__syncthreads_or(is_read))
            *end = 16 * (unit + 1);
    }
}

#define FIND_END(name, is_a, transpose, mode)        \
    KERNEL name##mode(int *end, int units)           \
    {                                                \
        find_end<is_a, transpose, mode>(end, units); \
    }
#define FIND_ENDS(...) \
    FIND_END(__VA_ARGS__, 0) FIND_END(__VA_ARGS__, 1) FIND_END(__VA_ARGS__, 2) FIND_END(__VA_ARGS__, 3)

FIND_ENDS(plain_a, true, 0)
FIND_ENDS(plain_b, false, 0)
FIND_ENDS(transposed_a, true, 1)
FIND_ENDS(transposed_b, false, 1)

// Two warpgroups hold 180 sums each, which fit only in the registers that the third gives up.
KERNEL __launch_bounds__(384, 1) specialised_warps(const int *steps, int producer_index, int consumer_index, float *out)
{
    if (threadIdx.x < 8)
        tiles[threadIdx.x] = ONES;
    publish_tiles();
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        out[180] = steps[producer_index]; // BAD
        return;
    }
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    const int count = steps[consumer_index] & 3; // BAD
    const uint64_t ones = describe(tiles, 0, 0, 0);
    float sums[9][20] = {};
    for (int step = 0; step <= count; step++) {
        begin_products();
#pragma unroll
        for (float(&d)[20] : sums)
            multiply<0, 0>(d, ones, ones);
        finish_products(sums);
    }
#pragma unroll
    for (int i = 0; i < 180; i++)
        out[i] = sums[i / 20][i % 20];
}

static __device__ __noinline__ void count_in(int *bins, int bin)
{
    atomicAdd(bins + bin, 1); // BAD
}

// `way` is 0 for a generic address, 1 for one that is passed on, and 2 for a shared::cluster one.
KERNEL __cluster_dims__(2) count_in_partner(int way, int bin, int *out)
{
    __shared__ int bins[64], other[64];
    auto cluster = cooperative_groups::this_cluster();
    bins[threadIdx.x] = other[threadIdx.x] = 0;
    cluster.sync();
    unsigned partner = cluster.block_rank() ^ 1, address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;"
        : "=r"(address)
        : "r"((unsigned)__cvta_generic_to_shared(bins)), "r"(partner));
    if (way == 0)
        atomicAdd(cluster.map_shared_rank(bins, partner) + bin, 1); // BAD
    else if (way == 1)
        count_in(cluster.map_shared_rank(bins, partner), bin);
    else
        asm volatile("red.shared::cluster.add.u32 [%0], 1;" ::"r"(address + 4 * bin) : "memory"); // BAD
    cluster.sync();
    out[threadIdx.x] = bins[threadIdx.x] + other[threadIdx.x];
}
