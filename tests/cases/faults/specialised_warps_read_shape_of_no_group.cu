// In a grouped GEMM with wgmma and setmaxnreg, a block with no tile has group -1, and looks up its shape before testing that.
// expect: kind=out-of-bounds access=read space=global allocation=12
// flags: sm_90a
#include "case.h"

#include <cuda_fp16.h>

#define FOUR(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])

template <bool TEST_FIRST>
__global__ void __launch_bounds__(384, 1) grouped(const volatile int *depths, int groups, float *out)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __shared__ alignas(128) __half ones[64 * 16];
    for (int i = threadIdx.x; i < 64 * 16; i += blockDim.x)
        ones[i] = 1.0f;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        return;
    }
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const int group = blockIdx.x < groups ? blockIdx.x : -1;
    if (TEST_FIRST && group < 0)
        return;
    const int depth = depths[group]; // HERE
    if (group < 0)
        return;
    const unsigned long long tile = __cvta_generic_to_shared(ones) >> 4 | 8ull << 16 | 16ull << 32;
    float sums[6][32] = {};
    for (int step = 0; step < min(depth, 64); ++step) {
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (float(&d)[32] : sums)
            asm volatile(
                "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,"
                "%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %32, 1, 1, 1, 0, 0;"
                : FOUR(d, 0), FOUR(d, 4), FOUR(d, 8), FOUR(d, 12), FOUR(d, 16), FOUR(d, 20), FOUR(d, 24), FOUR(d, 28)
                : "l"(tile));
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    }
#pragma unroll
    for (int i = 0; i < 192; ++i) {
        asm volatile("" : "+f"(sums[i / 32][i % 32])::"memory");
        out[(group * 192 + i) * 256 + threadIdx.x - 128] = sums[i / 32][i % 32];
    }
#endif
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    const int groups = 3, count = groups * 192 * 256;
    int *depths = filled(groups, 2);
    float *out = filled(count, 0.0f);
    if (bug)
        grouped<false><<<8, 384>>>(depths, groups, out);
    else
        grouped<true><<<8, 384>>>(depths, groups, out);
    finish_kernels();
    if (!bug)
        REQUIRE(to_host(out, count) == std::vector<float>(count, 32.0f));
    CUDA_OK(cudaFree(depths));
    CUDA_OK(cudaFree(out));
}
