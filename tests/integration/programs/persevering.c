/*
 * A program that goes through most of the API and checks its results, while the test makes something fail. A call may
 * return an error only if the stand-in failed that very function, and must then succeed when it is made again.
 * It prints how many driver calls were made. In the `faulty` scenario a kernel also writes one word past a buffer.
 */
#include "tests/integration/programs/program.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS 250
#define SIZE (WORDS * sizeof(uint32_t))
#define LARGE_SIZE (3U << 20)

#define STEP(call) ((call) == CUDA_SUCCESS ? (void)0 : (require_injected(#call), CUDA_OK(call)))

static CUfunction checked_kernel, unchecked_kernel;
static CUstream stream;

static void require_injected(const char *call)
{
    static bool seen;
    const char *failed = standin_failed_call();
    if (seen || !failed || strncmp(call, failed, strlen(failed)) != 0)
        wrong_result(call, failed ? failed : "no injected failure", 0);
    seen = true;
}

static void store(CUfunction kernel, CUdeviceptr to, int64_t index, uint32_t value)
{
    STEP(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&to, &index, &value}, NULL));
}

static void require_word(CUdeviceptr buffer, size_t index, uint32_t expected)
{
    uint32_t word = 0;
    STEP(cuStreamSynchronize(stream));
    STEP(cuMemcpyDtoH(&word, buffer + index * sizeof word, sizeof word));
    REQUIRE(word == expected);
}

static void start(void)
{
    CUcontext context = NULL;
    CUmodule module = NULL;
    STEP(cuInit(0));
    STEP(cuDevicePrimaryCtxRetain(&context, 0));
    STEP(cuCtxSetCurrent(context));
    STEP(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    STEP(cuModuleLoadData(&module, word_kernels));
    STEP(cuModuleGetFunction(&checked_kernel, module, "store_words"));
    void *image = standin_machine_code(word_kernels, NULL);
    STEP(cuModuleLoadData(&module, image));
    STEP(cuModuleGetFunction(&unchecked_kernel, module, "store_words"));
    free(image);
}

static void use_buffer(CUdeviceptr buffer, size_t size)
{
    size_t words = size / sizeof(uint32_t);
    STEP(cuMemsetD32Async(buffer, 1, words, stream));
    store(checked_kernel, buffer, 0, 2);
    store(unchecked_kernel, buffer, (int64_t)words - 1, 3);
    require_word(buffer, 0, 2);
    require_word(buffer, 1, 1);
    require_word(buffer, words - 1, 3);
}

static void plain_buffer(size_t size)
{
    CUdeviceptr buffer = 0;
    CUdeviceptr base = 0;
    size_t reported = 0;
    STEP(cuMemAlloc(&buffer, size));
    use_buffer(buffer, size);
    STEP(cuMemGetAddressRange(&base, &reported, buffer + 4));
    REQUIRE(base == buffer && reported == size);
    STEP(cuMemFree(buffer));
}

static void stream_ordered_buffer(void)
{
    CUdeviceptr buffer = 0;
    STEP(cuMemAllocAsync(&buffer, SIZE, stream));
    use_buffer(buffer, SIZE);
    STEP(cuMemFreeAsync(buffer, stream));
}

static void pinned_buffer(void)
{
    void *buffer = NULL;
    STEP(cuMemHostAlloc(&buffer, SIZE, CU_MEMHOSTALLOC_DEVICEMAP));
    use_buffer((uintptr_t)buffer, SIZE);
    STEP(cuMemFreeHost(buffer));
}

static void graph_replay(void)
{
    CUdeviceptr buffer = 0;
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    STEP(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    STEP(cuMemAlloc(&buffer, SIZE));
    store(checked_kernel, buffer, WORDS - 1, 4);
    STEP(cuStreamEndCapture(stream, &graph));
    STEP(cuGraphInstantiateWithFlags(&executable, graph, 0));
    STEP(cuGraphLaunch(executable, stream));
    require_word(buffer, WORDS - 1, 4);
    STEP(cuGraphExecDestroy(executable));
    STEP(cuGraphDestroy(graph));
    STEP(cuMemFree(buffer));
}

static void finish(void)
{
    STEP(cuCtxSynchronize());
    STEP(cuStreamDestroy(stream));
    STEP(cuDevicePrimaryCtxRelease(0));
    printf("%" PRIu64 "\n", standin_calls(NULL));
}

static void correct(void)
{
    start();
    plain_buffer(SIZE);
    plain_buffer(LARGE_SIZE);
    stream_ordered_buffer();
    stream_ordered_buffer();
    pinned_buffer();
    graph_replay();
    plain_buffer(SIZE);
    finish();
}

static void faulty(void)
{
    CUdeviceptr buffer = 0;
    start();
    STEP(cuMemAlloc(&buffer, SIZE));
    store(checked_kernel, buffer, WORDS, 5);
    finish();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(correct), SCENARIO(faulty)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
