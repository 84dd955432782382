// Prints what the runtime answers in odd corners. The output must be the same with and without cudaguard.
#include "case.h"

#include <cstdint>
#include <cuda.h>

#define SHOW(expression) (printf("%s = %lld\n", #expression, static_cast<long long>(expression)), cudaGetLastError())

__device__ int symbol[25];

__global__ void store(int *to)
{
    *to = 1;
}

__global__ void spin(const volatile int *flag)
{
    while (!*flag) {
    }
}

static int type_of(const void *pointer)
{
    cudaPointerAttributes attributes = {};
    cudaError_t status = cudaPointerGetAttributes(&attributes, pointer);
    return status * 100 + attributes.type;
}

static long long size_of(const void *pointer)
{
    size_t size = 0;
    CUresult status = cuMemGetAddressRange(nullptr, &size, CUdeviceptr(pointer));
    return status ? -status : static_cast<long long>(size);
}

static void queries()
{
    char *small = filled(100, 'a'), *large = filled(3 << 20, 'a'), *ordered;
    CUDA_OK(cudaMallocAsync(&ordered, 100, nullptr));
    for (const char *pointer : {small, small + 99, small + 100, large + 5, ordered, ordered + 99}) {
        SHOW(type_of(pointer));
        SHOW(size_of(pointer));
    }
    SHOW(uintptr_t(large) % 65536);
    CUDA_OK(cudaFree(large));
    SHOW(type_of(large));
    SHOW(size_of(large));
    for (size_t width : {1, 100, 513, 70000}) {
        size_t pitch;
        CUDA_OK(cudaMallocPitch(&large, &pitch, width, 7));
        SHOW(pitch);
        SHOW(size_of(large));
    }
}

static void symbols(int *host)
{
    void *address;
    size_t size;
    SHOW(cudaMemcpyToSymbol(symbol, host, 0));
    finish_kernels();
    SHOW(cudaGetSymbolAddress(&address, symbol));
    SHOW(cudaGetSymbolSize(&size, symbol));
    finish_kernels();
    SHOW(cudaMemcpyToSymbol(symbol, host, size));
    SHOW(cudaMemcpyFromSymbolAsync(host, symbol, 4, size - 4));
    finish_kernels();
}

static unsigned long long pool_figure(cudaMemPool_t pool, cudaMemPoolAttr attribute)
{
    unsigned long long value;
    CUDA_OK(cudaMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static void pools()
{
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    cudaMemPool_t pool;
    int *buffer;
    CUDA_OK(cudaMemPoolCreate(&pool, &properties));
    CUDA_OK(cudaMallocFromPoolAsync(&buffer, 1000, pool, nullptr));
    store<<<1, 1>>>(buffer);
    SHOW(pool_figure(pool, cudaMemPoolAttrUsedMemCurrent));
    SHOW(cudaFreeAsync(buffer, nullptr));
    finish_kernels();
    SHOW(pool_figure(pool, cudaMemPoolAttrUsedMemCurrent));
    SHOW(pool_figure(pool, cudaMemPoolAttrReservedMemCurrent));
    SHOW(cudaMemPoolDestroy(pool));
    SHOW(cudaFreeAsync(filled(10, 0), nullptr));
    CUDA_OK(cudaMallocAsync(&buffer, 1000, nullptr));
    finish_kernels();
    SHOW(cudaFree(buffer));
}

static void captures()
{
    for (auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed}) {
        int *kept = filled(10, 0), *freed = filled(10, 0), *late = nullptr;
        cudaStream_t stream;
        cudaGraph_t graph;
        CUDA_OK(cudaStreamCreate(&stream));
        store<<<1, 1, 0, stream>>>(kept);
        CUDA_OK(cudaStreamBeginCapture(stream, mode));
        store<<<1, 1, 0, stream>>>(kept);
        SHOW(cudaMalloc(&late, 100));
        SHOW(cudaFree(freed));
        SHOW(cudaStreamEndCapture(stream, &graph));
        finish_kernels();
    }
}

// A kernel takes every thread of the device until the host, which allocates, copies and launches first, lets it go.
static void beside_a_full_device()
{
    cudaDeviceProp device;
    cudaStream_t full, other;
    int *flag, *buffer = filled(1, 0), *late;
    CUDA_OK(cudaGetDeviceProperties(&device, 0));
    CUDA_OK(cudaMallocHost(&flag, 2 * sizeof(int)));
    CUDA_OK(cudaStreamCreateWithFlags(&full, cudaStreamNonBlocking));
    CUDA_OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    *flag = 1;
    spin<<<1, 1>>>(flag);
    store<<<1, 1>>>(buffer);
    finish_kernels();
    *flag = 0;
    store<<<1, 1, 0, other>>>(buffer);
    while (cudaStreamQuery(other) == cudaErrorNotReady) {
    }
    spin<<<device.multiProcessorCount * device.maxThreadsPerMultiProcessor / 256, 256, 0, full>>>(flag);
    SHOW(cudaMalloc(&late, 100));
    SHOW(cudaMemcpyAsync(flag + 1, buffer, sizeof(int), cudaMemcpyDeviceToHost, other));
    SHOW(cudaStreamSynchronize(other));
    store<<<1, 1, 0, other>>>(late);
    *static_cast<volatile int *>(flag) = 1;
    finish_kernels();
}

static void reset()
{
    int *ordered;
    CUDA_OK(cudaMallocAsync(&ordered, 1000, nullptr));
    finish_kernels();
    SHOW(cudaDeviceReset());
    store<<<1, 1>>>(filled(1, 0));
    finish_kernels();
    SHOW(size_of(ordered));
}

int main(int argc, char **argv)
{
    int host[26] = {};
    if (argc > 1)
        return cudaMemcpyToSymbol(symbol, host, sizeof host) == cudaErrorInvalidValue ? 0 : 4;
    setvbuf(stdout, nullptr, _IOLBF, 0);
    symbols(host);
    queries();
    pools();
    captures();
    beside_a_full_device();
    reset();
}
