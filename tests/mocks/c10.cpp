// The parts of libc10_cuda.so that cudaguard relies on, with the same symbols, layouts and order of virtual methods.
// The pool is one segment, handed out first-fit in steps of 512 bytes.
#include "tests/mocks/c10.h"
#include "tests/mocks/aten.h"

#include <cstdint>
#include <map>
#include <memory>
#include <new>

namespace c10
{
struct Device {
    int8_t type, index;
};

struct DataPtr {
    void *data;
    std::unique_ptr<void, void (*)(void *)> context;
    Device device;
};

static long bytes_profiled;

// Weak, so that calls from this file go through the loader as they do between PyTorch's libraries.
__attribute__((weak)) void reportMemoryUsageToProfiler(void *, int64_t size, size_t, size_t, Device)
{
    bytes_profiled += size;
}

namespace cuda
{
struct CUDAStream {
    Device device;
    int64_t id;
    CUstream stream() const;
};

static CUstream current_stream;

CUstream CUDAStream::stream() const
{
    return reinterpret_cast<CUstream>(id);
}

int8_t current_device()
{
    return 0;
}

CUDAStream getCurrentCUDAStream(int8_t device)
{
    return {{1, device}, reinterpret_cast<int64_t>(current_stream)};
}

namespace CUDACachingAllocator
{
static const Device gpu = {1, 0};
static mock_allocator mode;

struct DeviceCachingAllocator {
    static const size_t segment_size = 2 << 20;
    CUdeviceptr segment = 0;
    std::map<CUdeviceptr, size_t> blocks;

    __attribute__((noinline)) void *malloc(size_t size)
    {
        size = (size + 511) / 512 * 512;
        if (!segment && cuMemAlloc(&segment, segment_size) != CUDA_SUCCESS)
            throw std::bad_alloc();
        CUdeviceptr address = segment;
        for (auto block = blocks.begin(); block != blocks.end() && block->first - address < size; ++block)
            address = block->first + block->second;
        if (size > segment + segment_size - address)
            throw std::bad_alloc();
        blocks[address] = size;
        report(address, 1);
        return reinterpret_cast<void *>(address);
    }

    void report(CUdeviceptr address, int64_t sign)
    {
        if (mode != MOCK_UNREPORTED)
            reportMemoryUsageToProfiler(reinterpret_cast<void *>(address), sign * blocks.at(address), 0, 0, gpu);
    }
};

static DeviceCachingAllocator pool;

static void give_back(void *block)
{
    pool.report(reinterpret_cast<CUdeviceptr>(block), -1);
    pool.blocks.erase(reinterpret_cast<CUdeviceptr>(block));
}

static void free_uncached(void *block)
{
    cuMemFree(reinterpret_cast<CUdeviceptr>(block));
}

struct NativeCachingAllocator {
    int private_pools = 0;
    void *shared = nullptr;

    virtual ~NativeCachingAllocator() = default;

    virtual DataPtr allocate(size_t size)
    {
        CUdeviceptr address = 0;
        if (mode == MOCK_UNCACHED && cuMemAlloc(&address, size) != CUDA_SUCCESS)
            throw std::bad_alloc();
        void *block = address ? reinterpret_cast<void *>(address) : pool.malloc(size);
        return {block, {block, address ? free_uncached : give_back}, gpu};
    }

    virtual void beginAllocateToPool()
    {
        private_pools++;
    }

    virtual void endAllocateToPool()
    {
        private_pools--;
    }

    virtual void shareIpcHandle(void *block)
    {
        shared = block;
    }

    virtual const char *name()
    {
        return "native";
    }
};

struct PluggableAllocator : NativeCachingAllocator {
};

static NativeCachingAllocator stock;
static PluggableAllocator pluggable;
NativeCachingAllocator *allocator = &stock;
static std::map<CUdeviceptr, DataPtr> &tensors = *new std::map<CUdeviceptr, DataPtr>; // outlives the exit handlers

static CUdeviceptr new_tensor(size_t size)
{
    try {
        DataPtr tensor = allocator->allocate(size);
        auto address = reinterpret_cast<CUdeviceptr>(tensor.data);
        tensors.emplace(address, std::move(tensor));
        return address;
    } catch (const std::bad_alloc &) {
        return 0;
    }
}

extern "C" const struct mock_torch mock_torch = {
    [](mock_allocator chosen) {
        mode = chosen;
        allocator = chosen == MOCK_PLUGGABLE ? &pluggable : &stock;
    },
    [](CUstream stream) { current_stream = stream; },
    new_tensor,
    [](CUdeviceptr tensor) { tensors.erase(tensor); },
    [](size_t size) { return reinterpret_cast<CUdeviceptr>(pool.malloc(size)); },
    [](bool begin) { begin ? allocator->beginAllocateToPool() : allocator->endAllocateToPool(); },
    [](CUdeviceptr tensor) { allocator->shareIpcHandle(reinterpret_cast<void *>(tensor)); },
    [] { return bytes_profiled; },
};
} // namespace CUDACachingAllocator
} // namespace cuda
} // namespace c10

static at::TensorBase tensor_of(size_t elements, c10::ScalarType type)
{
    return at::TensorBase(
        c10::cuda::CUDACachingAllocator::new_tensor(elements * (type == c10::ScalarType::Float ? 4 : 2)));
}

at::TensorBase at::detail::empty_generic(c10::ArrayRef<long> shape, c10::Allocator *, c10::DispatchKeySet,
                                         c10::ScalarType type, std::optional<c10::MemoryFormat>)
{
    size_t elements = 1;
    for (size_t i = 0; i < shape.length; i++)
        elements *= shape.data[i];
    return tensor_of(elements, type);
}

at::TensorBase at::detail::empty_strided_generic(c10::ArrayRef<long> shape, c10::ArrayRef<long> strides,
                                                 c10::Allocator *, c10::DispatchKeySet, c10::ScalarType type)
{
    size_t elements = 1;
    for (size_t i = 0; i < shape.length; i++)
        elements += (shape.data[i] - 1) * strides.data[i];
    return tensor_of(elements, type);
}
