// The ways that cuda.h has to order one stream after another, and to launch. The first argument names a scenario.
// Those that order a free do so correctly, unless the second argument is `unordered`.
#include "driver_case.h"

#include <cassert>
#include <functional>
#include <map>
#include <string>

extern "C" __global__ void store(int *values, int index)
{
    values[index] = 1;
}

__global__ void require_zero(int value)
{
    assert(value == 0);
}

static bool is_ordered;

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CUDA_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static cudaEvent_t new_event()
{
    cudaEvent_t event;
    CUDA_OK(cudaEventCreate(&event));
    return event;
}

static CUcontext current_context()
{
    CUcontext context;
    CU_OK(cuCtxGetCurrent(&context));
    return context;
}

static CUcontext context_of(Green green)
{
    CUcontext context;
    CU_OK(cuCtxFromGreenCtx(&context, green.context));
    return context;
}

// A kernel uses a buffer on one stream, `order` runs, and another stream frees the buffer.
static void use_then_free(cudaStream_t user, cudaStream_t freer, const std::function<void()> &order)
{
    int *values;
    CUDA_OK(cudaMallocAsync(&values, 400, user));
    store<<<1, 1, 0, user>>>(values, 99);
    CUDA_OK(cudaGetLastError());
    if (is_ordered)
        order();
    CUDA_OK(cudaFreeAsync(values, freer));
}

static void by_context_record()
{
    cudaStream_t freer = new_stream();
    cudaEvent_t event = new_event();
    use_then_free(new_stream(), freer, [&] {
        CU_OK(cuCtxRecordEvent(current_context(), event));
        CUDA_OK(cudaStreamWaitEvent(freer, event));
    });
}

static void by_context_wait()
{
    cudaStream_t user = new_stream();
    cudaEvent_t event = new_event();
    use_then_free(user, new_stream(), [&] {
        CUDA_OK(cudaEventRecord(event, user));
        CU_OK(cuCtxWaitEvent(current_context(), event));
    });
}

static void by_elapsed_time()
{
    cudaStream_t user = new_stream();
    cudaEvent_t start = new_event(), end = new_event();
    CUDA_OK(cudaEventRecord(start, user));
    use_then_free(user, new_stream(), [&] {
        float ms;
        CUDA_OK(cudaEventRecord(end, user));
        while (cudaEventElapsedTime(&ms, start, end) == cudaErrorNotReady)
            cudaGetLastError();
    });
}

// The event has an earlier recording, which must not be taken for the one that counts.
static void by_launch_attribute()
{
    cudaStream_t user = new_stream(), freer = new_stream();
    cudaEvent_t event;
    int *other = filled(1, 0);
    CUDA_OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CUDA_OK(cudaEventRecord(event, user));
    use_then_free(user, freer, [&] {
        cudaLaunchAttribute attribute = {cudaLaunchAttributeLaunchCompletionEvent};
        attribute.val.launchCompletionEvent.event = event;
        cudaLaunchConfig_t config = {1, 1, 0, user, &attribute, 1};
        CUDA_OK(cudaLaunchKernelEx(&config, store, other, 0));
        CUDA_OK(cudaStreamWaitEvent(freer, event));
    });
}

static void by_green_sync()
{
    Green green = make_green();
    use_then_free(green.stream, new_stream(), [&] {
        CU_OK(cuCtxPushCurrent(context_of(green)));
        CU_OK(cuCtxSynchronize());
        CU_OK(cuCtxPopCurrent(nullptr));
    });
}

// A green context's default stream is not the primary context's.
static void by_event_between_default_streams()
{
    Green green = make_green();
    cudaEvent_t event = new_event();
    int *values;
    CU_OK(cuCtxPushCurrent(context_of(green)));
    CUDA_OK(cudaMallocAsync(&values, 400, nullptr));
    store<<<1, 1>>>(values, 99);
    CUDA_OK(cudaEventRecord(event));
    CU_OK(cuCtxPopCurrent(nullptr));
    if (is_ordered)
        CUDA_OK(cudaStreamWaitEvent(nullptr, event));
    CUDA_OK(cudaFreeAsync(values, nullptr));
}

static void overrun_in_green_default_stream()
{
    for (int round = 0; round < 40; round++) {
        Green green = make_green();
        CU_OK(cuCtxPushCurrent(context_of(green)));
        int *values = filled(100, 0);
        store<<<1, 1>>>(values, round == 39 ? 100 : 99);
        finish_kernels();
        CU_OK(cuCtxPopCurrent(nullptr));
        CU_OK(cuStreamDestroy(green.stream));
        CU_OK(cuGreenCtxDestroy(green.context));
        CUDA_OK(cudaFree(values));
    }
}

static void overrun_by_oldest_launch()
{
    struct {
        int *values, index;
    } arguments = {filled(100, 0), 100};
    CUfunction function;
    CUDA_OK(cudaGetFuncBySymbol(&function, (void *)store));
    CU_OK(cuFuncSetBlockShape(function, 1, 1, 1));
    CU_OK(cuParamSetv(function, 0, &arguments, 12));
    CU_OK(cuParamSetSize(function, 12));
    CU_OK(cuLaunchGrid(function, 1, 1));
}

static void replay_write_to_freed_flag()
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int *flag = filled(100, 0);
    CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CU_OK(cuStreamWriteValue32(stream, (CUdeviceptr)flag, 1, 0));
    CUDA_OK(cudaStreamEndCapture(stream, &graph));
    CUDA_OK(cudaGraphInstantiate(&executable, graph));
    CUDA_OK(cudaGraphLaunch(executable, stream));
    CUDA_OK(cudaFree(flag));
    CUDA_OK(cudaGraphLaunch(executable, stream));
}

static void assertion_among_other_launches()
{
    int *values = filled(100, 0);
    store<<<1, 1>>>(values, 0);
    require_zero<<<1, 1>>>(0);
    require_zero<<<1, 1>>>(1); // FAILS
    store<<<1, 1>>>(values, 0);
    require_zero<<<1, 1>>>(0);
    exit(cudaDeviceSynchronize() == cudaErrorAssert ? 0 : 3);
}

static void print_pool_use(cudaMemPool_t pool)
{
    unsigned long long now, most;
    CUDA_OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &now));
    CUDA_OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most));
    printf("%llu now, %llu at most\n", now, most);
}

static void pool_statistics()
{
    cudaMemPool_t pool;
    cudaStream_t stream = new_stream();
    void *buffers[3];
    unsigned long long zero = 0;
    CUDA_OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    for (size_t size : {1, 1000, 5000001}) {
        for (void *&buffer : buffers)
            CUDA_OK(cudaMallocAsync(&buffer, size, stream));
        print_pool_use(pool);
        CUDA_OK(cudaFreeAsync(buffers[0], stream));
        print_pool_use(pool);
        CUDA_OK(cudaStreamSynchronize(stream));
        CUDA_OK(cudaFreeAsync(buffers[1], stream));
        finish_kernels();
        CUDA_OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &zero));
        print_pool_use(pool);
    }
}

int main(int argc, char **argv)
{
#define SCENARIO(name) \
    {                  \
#name, name    \
    }
    const std::map<std::string, void (*)()> scenarios = {SCENARIO(by_context_record),
                                                         SCENARIO(by_context_wait),
                                                         SCENARIO(by_elapsed_time),
                                                         SCENARIO(by_launch_attribute),
                                                         SCENARIO(by_green_sync),
                                                         SCENARIO(by_event_between_default_streams),
                                                         SCENARIO(overrun_in_green_default_stream),
                                                         SCENARIO(overrun_by_oldest_launch),
                                                         SCENARIO(replay_write_to_freed_flag),
                                                         SCENARIO(assertion_among_other_launches),
                                                         SCENARIO(pool_statistics)};
    is_ordered = argc < 3 || strcmp(argv[2], "unordered") != 0;
    CUDA_OK(cudaFree(nullptr));
    scenarios.at(argv[1])();
    finish_kernels();
}
