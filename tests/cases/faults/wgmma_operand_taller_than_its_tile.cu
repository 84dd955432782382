// A tile of 32 rows in shared memory is given to wgmma as its 64-row operand, so the tensor core reads on past it.
// expect: kind=out-of-bounds access=read space=shared
// flags: sm_90a
#include "case.h"

#include <cuda_fp16.h>

__global__ void multiply(int rows, float *out)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(128) __half tiles[];
    __half *right = tiles, *left = tiles + 8 * 16;
    for (int i = threadIdx.x; i < (8 + rows) * 16; i += blockDim.x)
        tiles[i] = 1.0f;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    const auto describe = [](const __half *tile) {
        return __cvta_generic_to_shared(tile) >> 4 | 8ull << 16 | 16ull << 32;
    };
    float d[4] = {};
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %5, "
                 "1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "l"(describe(left)), "l"(describe(right))
                 : "memory"); // HERE
    out[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
#endif
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    const int rows = bug ? 32 : 64;
    float *out = filled(128, 0.0f);
    multiply<<<1, 128, (8 + rows) * 16 * sizeof(__half)>>>(rows, out);
    finish_kernels();
    const std::vector<float> result = to_host(out, 128);
    printf("first %g, last %g\n", result.front(), result.back());
    if (!bug)
        REQUIRE(result == std::vector<float>(128, 64.0f));
    CUDA_OK(cudaFree(out));
}
