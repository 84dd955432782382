// A persistent kernel fills the device, and the host feeds it by copies into a stream-ordered buffer. The copy needs
// no multiprocessor, but the kernel that cudaguard puts before it does.
// expect: clean
#include "waiting.h"

int main()
{
    volatile gate *gate = new_gate();
    cudaStream_t waiting = new_stream(), copying = new_stream();
    int multiprocessors, threads, *host, *input;
    CUDA_OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    CUDA_OK(cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
    CUDA_OK(cudaMallocHost(&host, 400));
    CUDA_OK(cudaMallocAsync(&input, 400, copying));
    finish_kernels();

    wait_at<<<multiprocessors *(threads / 512), 512, 0, waiting>>>(gate, 1000);
    while (!gate->started) {
    }
    CUDA_OK(cudaMallocAsync(&input, 400, copying));
    CUDA_OK(cudaMemcpyAsync(input, host, 400, cudaMemcpyHostToDevice, copying));
    CUDA_OK(cudaStreamSynchronize(copying));
    open_and_finish(gate);
}
