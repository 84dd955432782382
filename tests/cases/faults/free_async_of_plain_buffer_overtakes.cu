// A buffer from cudaMalloc is freed on one stream while a kernel on another has yet to read it. Build without PTX too.
// expect: kind=use-after-free allocation=1024
#include "case.h"

__global__ void slow_pick(const int *values, int *out)
{
    for (long long start = clock64(); clock64() - start < 100000000;) {
    }
    *out = *(const volatile int *)values;
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    cudaStream_t worker, other;
    CUDA_OK(cudaStreamCreateWithFlags(&worker, cudaStreamNonBlocking));
    CUDA_OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    int *values = filled(256, 5), *out = filled(1, 0);
    finish_kernels();
    slow_pick<<<1, 1, 0, worker>>>(values, out);
    CUDA_OK(cudaFreeAsync(values, bug ? other : worker));
    finish_kernels();
    printf("read %d\n", to_host(out, 1)[0]);
}
