/* As much of the CUDA runtime as Kokkos, RMM and ggml need, over the driver API and for device 0 alone, so that they
 * can run on the stand-in driver. Tests compile it with the toolkit that they compile the program with. */
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstring>
#include <map>

namespace
{

struct Module {
    const void *image;
    CUmodule loaded;
};

struct Symbol {
    Module *module;
    const char *name;
};

struct Configuration {
    dim3 grid, block;
    size_t shared;
    void *stream;
};

thread_local Configuration configuration;
thread_local cudaError_t last_error;

/* Programs register their symbols from constructors, which may run before ours. */
std::map<const void *, Symbol> &symbols()
{
    static auto *all = new std::map<const void *, Symbol>;
    return *all;
}

void start()
{
    static thread_local CUcontext context;
    if (!context && cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS)
        cuCtxSetCurrent(context);
}

/* The two interfaces number their common errors alike. */
cudaError_t note(CUresult result)
{
    if (result != CUDA_SUCCESS)
        last_error = cudaError_t(result);
    return cudaError_t(result);
}

CUmodule module_of(const void *symbol)
{
    Module *module = symbols().at(symbol).module;
    if (!module->loaded)
        cuModuleLoadFatBinary(&module->loaded, module->image);
    return module->loaded;
}

CUfunction function_of(const void *symbol)
{
    CUfunction function = nullptr;
    cuModuleGetFunction(&function, module_of(symbol), symbols().at(symbol).name);
    return function;
}

CUdeviceptr variable_of(const void *symbol)
{
    CUdeviceptr address = 0;
    cuModuleGetGlobal(&address, nullptr, module_of(symbol), symbols().at(symbol).name);
    return address;
}

int attribute(CUdevice_attribute which)
{
    int value = 0;
    cuDeviceGetAttribute(&value, which, 0);
    return value;
}

} // namespace

#define FORWARD(name, parameters, call) \
    cudaError_t name parameters         \
    {                                   \
        start();                        \
        return note(call);              \
    }
#define ADDRESS(pointer) reinterpret_cast<CUdeviceptr>(pointer)
#define OUT(pointer) reinterpret_cast<CUdeviceptr *>(pointer)

extern "C" {

void **__cudaRegisterFatBinary(void *wrapper)
{
    return reinterpret_cast<void **>(new Module{static_cast<void **>(wrapper)[1], nullptr});
}

void __cudaRegisterFatBinaryEnd(void **)
{
}

void __cudaUnregisterFatBinary(void **)
{
}

char __cudaInitModule(void **)
{
    return 1;
}

void __cudaRegisterFunction(void **module, const char *stub, char *, const char *name)
{
    symbols()[stub] = {reinterpret_cast<Module *>(module), name};
}

void __cudaRegisterVar(void **module, char *shadow, char *, const char *name)
{
    symbols()[shadow] = {reinterpret_cast<Module *>(module), name};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream)
{
    configuration = {grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream)
{
    *grid = configuration.grid, *block = configuration.block;
    *shared = configuration.shared, *stream = configuration.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *stub)
{
    *kernel = stub;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream)
{
    start();
    return note(cuLaunchKernel(function_of(stub), grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream,
                               arguments, nullptr));
}

cudaError_t __cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, cudaStream_t)
    __attribute__((alias("cudaLaunchKernel")));

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *stub)
{
    start();
    *attributes = {};
    cuFuncGetAttribute(&attributes->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function_of(stub));
    return note(cuFuncGetAttribute(&attributes->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                   function_of(stub)));
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *device, int)
{
    start();
    *device = {};
    device->major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    device->multiProcessorCount = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    device->warpSize = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    device->maxThreadsPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    device->maxThreadsPerMultiProcessor = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    device->regsPerBlock = device->regsPerMultiprocessor = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
    device->sharedMemPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
    device->sharedMemPerBlockOptin = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    device->sharedMemPerMultiprocessor = device->sharedMemPerBlockOptin;
    device->maxBlocksPerMultiProcessor = 32;
    device->unifiedAddressing = 1;
    for (int axis = 0; axis < 3; axis++)
        device->maxGridSize[axis] = 65535, device->maxThreadsDim[axis] = device->maxThreadsPerBlock;
    cuDeviceGetName(device->name, sizeof device->name, 0);
    return note(cuDeviceTotalMem(&device->totalGlobalMem, 0));
}

cudaError_t cudaGetLastError()
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    const char *name = "unknown";
    cuGetErrorName(CUresult(error), &name);
    return name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return cudaGetErrorName(error);
}

FORWARD(cudaPeekAtLastError, (), CUresult(last_error))
FORWARD(cudaGetDeviceCount, (int *count), (*count = 1, CUDA_SUCCESS))
FORWARD(cudaGetDevice, (int *device), cuCtxGetDevice(device))
FORWARD(cudaSetDevice, (int device), device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS)
FORWARD(cudaDeviceGetAttribute, (int *value, cudaDeviceAttr which, int device),
        cuDeviceGetAttribute(value, CUdevice_attribute(which), device))
FORWARD(cudaDeviceSynchronize, (), cuCtxSynchronize())
FORWARD(cudaDeviceSetCacheConfig, (cudaFuncCache), CUDA_SUCCESS)
FORWARD(cudaFuncSetCacheConfig, (const void *, cudaFuncCache), CUDA_SUCCESS)
FORWARD(cudaFuncSetAttribute, (const void *stub, cudaFuncAttribute which, int value),
        cuFuncSetAttribute(function_of(stub), CUfunction_attribute(which), value))

FORWARD(cudaMalloc, (void **pointer, size_t size),
        size ? cuMemAlloc(OUT(pointer), size) : (*pointer = nullptr, CUDA_SUCCESS))
FORWARD(cudaMallocAsync, (void **pointer, size_t size, cudaStream_t stream),
        cuMemAllocAsync(OUT(pointer), size, stream))
FORWARD(cudaMallocManaged, (void **pointer, size_t size, unsigned flags), cuMemAllocManaged(OUT(pointer), size, flags))
FORWARD(cudaHostAlloc, (void **pointer, size_t size, unsigned flags), cuMemHostAlloc(pointer, size, flags))
FORWARD(cudaMallocHost, (void **pointer, size_t size), cuMemHostAlloc(pointer, size, 0))
FORWARD(cudaFree, (void *pointer), pointer ? cuMemFree(ADDRESS(pointer)) : CUDA_SUCCESS)
FORWARD(cudaFreeAsync, (void *pointer, cudaStream_t stream), cuMemFreeAsync(ADDRESS(pointer), stream))
FORWARD(cudaFreeHost, (void *pointer), pointer ? cuMemFreeHost(pointer) : CUDA_SUCCESS)
FORWARD(cudaMemGetInfo, (size_t * free, size_t *total), cuMemGetInfo(free, total))

FORWARD(cudaMemcpy, (void *to, const void *from, size_t size, cudaMemcpyKind),
        cuMemcpy(ADDRESS(to), ADDRESS(from), size))
FORWARD(cudaMemcpyAsync, (void *to, const void *from, size_t size, cudaMemcpyKind, cudaStream_t stream),
        cuMemcpyAsync(ADDRESS(to), ADDRESS(from), size, stream))
FORWARD(cudaMemcpyToSymbol, (const void *symbol, const void *from, size_t size, size_t offset, cudaMemcpyKind),
        cuMemcpy(variable_of(symbol) + offset, ADDRESS(from), size))
FORWARD(cudaMemcpyToSymbolAsync,
        (const void *symbol, const void *from, size_t size, size_t offset, cudaMemcpyKind, cudaStream_t stream),
        cuMemcpyAsync(variable_of(symbol) + offset, ADDRESS(from), size, stream))
FORWARD(cudaMemset, (void *to, int value, size_t size), cuMemsetD8(ADDRESS(to), value, size))
FORWARD(cudaMemsetAsync, (void *to, int value, size_t size, cudaStream_t stream),
        cuMemsetD8Async(ADDRESS(to), value, size, stream))

FORWARD(cudaStreamCreate, (cudaStream_t * stream), cuStreamCreate(stream, 0))
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags), cuStreamCreate(stream, flags))
FORWARD(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy(stream))
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize(stream))
FORWARD(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id), cuStreamGetId(stream, id))
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        cuStreamWaitEvent(stream, event, flags))
FORWARD(cudaEventCreate, (cudaEvent_t * event), cuEventCreate(event, 0))
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags), cuEventCreate(event, flags))
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), cuEventRecord(event, stream))
FORWARD(cudaEventSynchronize, (cudaEvent_t event), cuEventSynchronize(event))
FORWARD(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy(event))
}
