// Errors by the million, and a device filled to the brim.
#include "case.h"

__global__ void write_all(int *to, long first)
{
    to[first + threadIdx.x % 64] = 1;
}

static void every_thread_is_out_of_bounds()
{
    write_all<<<100000000 / 250, 250>>>(filled(100, 0), 100);
}

static void many_buffers_are_damaged()
{
    for (int count = 0; count < 10000; count++) {
        int *buffer;
        CUDA_OK(cudaMalloc(&buffer, 64));
        write_all<<<1, 1>>>(buffer, 16);
    }
}

static void device_is_filled()
{
    const size_t chunk = size_t(64) << 20;
    size_t free_bytes, total;
    CUDA_OK(cudaFree(filled(chunk, 'a')));
    CUDA_OK(cudaMemGetInfo(&free_bytes, &total));
    for (size_t count = free_bytes / chunk; count; count--) {
        int *buffer;
        CUDA_OK(cudaMalloc(&buffer, chunk));
        write_all<<<1, 64>>>(buffer, chunk / sizeof(int) - 64);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    if (!strcmp(argv[1], "threads"))
        every_thread_is_out_of_bounds();
    else if (!strcmp(argv[1], "buffers"))
        many_buffers_are_damaged();
    else
        device_is_filled();
    finish_kernels();
}
