/* Usage: rmm_buffers pool|callbacks COUNT SHIFT. Reads COUNT elements of a vector of that size, from index SHIFT on. */
#include <rmm/device_uvector.hpp>
#if __has_include(<rmm/mr/pool_memory_resource.hpp>)
#include <rmm/mr/callback_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#else
#include <rmm/mr/device/callback_memory_resource.hpp>
#include <rmm/mr/device/cuda_memory_resource.hpp>
#include <rmm/mr/device/pool_memory_resource.hpp>
#endif
#include <rmm/version_config.hpp>

#include <cstdlib>
#include <string>

constexpr size_t POOL_SIZE = 1 << 20;

__global__ void number(int *out)
{
    out[threadIdx.x] = threadIdx.x;
}

__global__ void copy(int *out, const int *in, int shift)
{
    out[threadIdx.x] = in[(int)threadIdx.x + shift]; // HERE
}

__global__ void reverse(int *out, const int *end)
{
    out[threadIdx.x] = end[-1 - (int)threadIdx.x];
}

template <class Resource> static int run(Resource &resource, int count, int shift)
{
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int size = 1; size < count; size *= 3) {
        rmm::device_uvector<int> scratch(size, stream, resource);
        number<<<1, size, 0, stream>>>(scratch.data());
    }
    rmm::device_uvector<int> in(count, stream, resource); // ALLOCATED
    rmm::device_uvector<int> out(count, stream, resource);
    in.resize(1, stream);
    in.resize(count, stream);
    number<<<1, count, 0, stream>>>(in.data());
    copy<<<1, count, 0, stream>>>(out.data(), in.data(), shift);
    reverse<<<1, count, 0, stream>>>(out.data(), in.end());
    int first = 0;
    cudaMemcpyAsync(&first, out.data(), sizeof first, cudaMemcpyDefault, stream);
    return cudaStreamSynchronize(stream) == cudaSuccess && first == count - 1 ? 0 : 4;
}

int main(int, char **argv)
{
    int count = std::atoi(argv[2]), shift = std::atoi(argv[3]);
    if (argv[1] == std::string("pool")) {
        rmm::mr::cuda_memory_resource upstream;
#if RMM_VERSION_MAJOR * 100 + RMM_VERSION_MINOR < 2606
        rmm::mr::pool_memory_resource<rmm::mr::cuda_memory_resource> pool(upstream, POOL_SIZE, POOL_SIZE);
#else
        rmm::mr::pool_memory_resource pool(upstream, POOL_SIZE, POOL_SIZE);
#endif
        return run(pool, count, shift);
    }
    char *top;
    cudaMalloc(&top, POOL_SIZE);
    auto push = [&](size_t size, auto, void *) -> void * { return std::exchange(top, top + (size + 255) / 256 * 256); };
    auto pop = [&](void *block, size_t, auto, void *) { top = static_cast<char *>(block); };
    rmm::mr::callback_memory_resource stack(push, pop);
    return run(stack, count, shift);
}
