// One warpgroup gives up registers, and none takes them. The launch must still have access checks.
// expect: clean
// flags: sm_90a
#include "case.h"

__global__ void __launch_bounds__(384, 1) hand_off(const float *in, float *out)
{
    __shared__ float staged[128];
    if (threadIdx.x < 128) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
#endif
        staged[threadIdx.x] = in[threadIdx.x];
        asm volatile("bar.arrive 1, 384;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 384;" ::: "memory");
        out[threadIdx.x - 128] = 2 * staged[threadIdx.x % 128];
    }
}

int main()
{
    float *in = filled(128, 3.0f), *out = filled(256, 0.0f);
    hand_off<<<1, 384>>>(in, out);
    finish_kernels();
    REQUIRE(to_host(out, 256)[255] == 6.0f);
    puts("done");
    CUDA_OK(cudaFree(in));
    CUDA_OK(cudaFree(out));
}
