/* Work that lags far behind the host, streams that come and go, and what cudaguard itself may queue meanwhile. */
#include "tests/integration/programs/program.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma weak standin_calls

static CUfunction store;
static CUcontext context;

static void start(void)
{
    context = use_device(0);
    store = word_kernel("store_words");
}

static bool argument_is(int index, const char *text)
{
    return !strcmp(scenario_argument(index), text);
}

static CUdeviceptr allocate_on(CUstream stream, size_t size)
{
    CUdeviceptr buffer = 0;
    CUDA_OK(cuMemAllocAsync(&buffer, size, stream));
    return buffer;
}

/* PAST: how many words past its buffer's end the slow stream's first kernel writes, plus one. */
static void slow_stream_beside_busy_one(void)
{
    start();
    CUstream slow = new_stream(CU_STREAM_NON_BLOCKING), busy = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = allocate(4);
    unsigned seed = 1;
    hold_stream(slow);
    for (int step = 0; step < 40; step++) {
        int64_t words = 1 + rand_r(&seed) % 200000;
        CUdeviceptr scratch = allocate_on(slow, 4 * (size_t)words);
        store_word(store, slow, scratch, words - 1 + (step ? 0 : (int64_t)scenario_number(0)), 7);
        CUDA_OK(cuMemFreeAsync(scratch, slow));
        allocate_on(busy, 1 + (size_t)rand_r(&seed) % 100000);
    }
    for (int launch = 0; launch < 4500; launch++)
        store_word(store, busy, word, 0, 7);
    release_stream(slow);
    CUDA_OK(cuCtxSynchronize());
}

/* KERNEL: `checked` or `unchecked`. It overruns each of more buffers than the launch log has entries. */
static void overrun_many_buffers(void)
{
    start();
    CUfunction kernel = argument_is(0, "checked") ? store : unchecked_word_kernel("store_words");
    for (int count = 0; count < 10000; count++)
        store_word(kernel, NULL, allocate(100), 25, 7);
    CUDA_OK(cuCtxSynchronize());
}

static uint64_t queued_by_anyone(void)
{
    return standin_launches() + standin_calls("cuMemsetD32Async") + standin_calls("cuStreamWriteValue32");
}

/* Prints how many kernels and writes are queued for a stream that only allocates, copies and frees. */
static void copy_without_kernels(void)
{
    start();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    void *host;
    CUDA_OK(cuMemAllocHost(&host, 400));
    store_word(store, stream, allocate(4), 0, 7);
    CUDA_OK(cuCtxSynchronize());
    uint64_t before = queued_by_anyone();
    for (int step = 0; step < 300; step++) {
        CUdeviceptr buffer = allocate_on(stream, 400);
        CUDA_OK(cuMemcpyHtoDAsync(buffer, host, 400, stream));
        CUDA_OK(cuMemFreeAsync(buffer, stream));
        if (step % 2)
            CUDA_OK(cuStreamSynchronize(stream));
    }
    printf("%d\n", (int)(queued_by_anyone() - before));
}

/* ORDER: by a `sync` or an `event`, a second stream gets a new buffer, which an unchecked kernel there overruns. */
static void overrun_on_second_stream(void)
{
    start();
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    CUfunction unchecked = unchecked_word_kernel("store_words");
    CUdeviceptr buffer = allocate_on(first, 100);
    CUevent event;
    CUDA_OK(cuEventCreate(&event, 0));
    if (argument_is(0, "event")) {
        CUDA_OK(cuEventRecord(event, first));
        CUDA_OK(cuStreamWaitEvent(second, event, 0));
    } else {
        CUDA_OK(cuStreamSynchronize(first));
    }
    hold_stream(first);
    store_word(unchecked, second, buffer, 25, 7);
    CUDA_OK(cuStreamSynchronize(second));
    release_stream(first);
    CUDA_OK(cuCtxSynchronize());
}

/* Our update of a buffer is queued behind held work, after the event by which a second stream frees that buffer. The
 * memory's next owner must not get our canaries. */
static void free_before_our_update(void)
{
    start();
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event;
    void *flag;
    CUDA_OK(cuEventCreate(&event, 0));
    CUDA_OK(cuMemAllocHost(&flag, 4));
    store_word(store, new_stream(CU_STREAM_NON_BLOCKING), (uintptr_t)flag, 0, 1);
    CUdeviceptr buffer = allocate_on(first, 1024), word = allocate(4);
    CUDA_OK(cuEventRecord(event, first));
    hold_stream(first);
    store_word(store, first, word, 0, 7);
    CUDA_OK(cuStreamWaitEvent(second, event, 0));
    CUDA_OK(cuMemFreeAsync(buffer, second));
    CUdeviceptr next = allocate_on(second, 1100);
    CUDA_OK(cuMemsetD32Async(next, 5, 275, second));
    store_word(store, second, word, 0, 7);
    CUDA_OK(cuStreamSynchronize(second));
    release_stream(first);
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(next) == 5 && read_word(next + 1096) == 5);
}

/* Prints how many progress markers follow 800 unchecked launches behind a kernel that was given host memory. */
static void launch_behind_waiting_kernel(void)
{
    start();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUfunction unchecked = unchecked_word_kernel("store_words");
    CUdeviceptr word = allocate(4);
    void *flag;
    CUDA_OK(cuMemAllocHost(&flag, 4));
    hold_stream(stream);
    store_word(unchecked, stream, (uintptr_t)flag, 0, 1);
    for (int launch = 0; launch < 800; launch++)
        store_word(unchecked, stream, word, 0, 7);
    printf("%d\n", (int)standin_calls("cuStreamWriteValue32"));
    release_stream(stream);
}

/* Prints how much work cudaguard queues meanwhile. */
static void allocate_behind_waiting_kernel(void)
{
    start();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer;
    void *flag;
    CUDA_OK(cuMemAllocHost(&flag, 4));
    hold_stream(stream);
    store_word(store, stream, (uintptr_t)flag, 0, 1);
    uint64_t before = standin_launches() + standin_calls("cuMemsetD32Async");
    for (int step = 0; step < 800; step++) {
        CUDA_OK(cuMemAllocAsync(&buffer, 400, stream));
        CUDA_OK(cuMemFreeAsync(buffer, stream));
    }
    printf("%d\n", (int)(standin_launches() + standin_calls("cuMemsetD32Async") - before));
    release_stream(stream);
}

static void allocate_too_much_beside_held_stream(void)
{
    start();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = allocate(4), huge;
    size_t free_bytes, total;
    CUDA_OK(cuMemGetInfo(&free_bytes, &total));
    allocate(total / 64);
    CUDA_OK(cuMemFree(allocate(400)));
    hold_stream(stream);
    store_word(store, stream, word, 0, 7);
    CUDA_RETURNS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&huge, 1ULL << 46));
    CUDA_RETURNS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&huge, total));
    release_stream(stream);
}

/* WHERE: a buffer from cuMemAlloc is freed on the `same` stream as its kernel, or on an `other`. */
static void free_plain_buffer_in_order(void)
{
    start();
    CUstream user = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer = allocate(400);
    store_word(store, user, buffer, 0, 7);
    CUDA_OK(cuMemFreeAsync(buffer, argument_is(0, "same") ? user : other));
    CUDA_OK(cuCtxSynchronize());
}

/* OFFSET */
static void write_value(void)
{
    start();
    (void)cuStreamWriteValue32(NULL, allocate(16) + scenario_number(0), 1, 0);
    CUDA_OK(cuCtxSynchronize());
}

/* ERROR: which a sync gives after a launch. */
static void lose_the_context(void)
{
    start();
    store_word(store, NULL, allocate(4), 0, 7);
    standin_fail("cuCtxSynchronize", 1, (CUresult)scenario_number(0));
    CUDA_RETURNS((CUresult)scenario_number(0), cuCtxSynchronize());
}

static void *launch_on_own_stream(void *word)
{
    CUDA_OK(cuCtxSetCurrent(context));
    store_word(store, CU_STREAM_PER_THREAD, (uintptr_t)word, 0, 7);
    return NULL;
}

/* Prints how many stream memory operations were made. */
static void fault_on_own_default_stream(void)
{
    start();
    CUfunction unchecked = unchecked_word_kernel("store_words"), innocent = unchecked_word_kernel("load_words");
    CUdeviceptr word = allocate(4);
    LAUNCH(innocent, 1, 1, CU_STREAM_PER_THREAD, &word, &word, &(int64_t){0});
    store_word(unchecked, CU_STREAM_PER_THREAD, 0x600000000000, 0, 7);
    CUDA_RETURNS(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    printf("%d\n", standin_calls ? (int)standin_calls("cuStreamWriteValue32") : 0);
}

/* HOW: each stream is `destroyed`, or ends with its `thread`. Nothing waits for any. Prints how many events were made
 * and destroyed: cudaguard has one for each such stream that it still keeps. */
static void short_lived_streams(void)
{
    start();
    CUdeviceptr word = allocate(4);
    for (int count = 0; count < 1500; count++) {
        pthread_t thread;
        if (argument_is(0, "thread")) {
            REQUIRE(pthread_create(&thread, NULL, launch_on_own_stream, (void *)(uintptr_t)word) == 0);
            pthread_join(thread, NULL);
        } else {
            CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
            store_word(store, stream, word, 0, 7);
            CUDA_OK(cuStreamDestroy(stream));
        }
        usleep(200);
    }
    printf("%d %d\n", (int)standin_calls("cuEventCreate"), (int)standin_calls("cuEventDestroy"));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(slow_stream_beside_busy_one),
        SCENARIO(overrun_many_buffers),
        SCENARIO(copy_without_kernels),
        SCENARIO(overrun_on_second_stream),
        SCENARIO(free_before_our_update),
        SCENARIO(launch_behind_waiting_kernel),
        SCENARIO(allocate_behind_waiting_kernel),
        SCENARIO(allocate_too_much_beside_held_stream),
        SCENARIO(free_plain_buffer_in_order),
        SCENARIO(write_value),
        SCENARIO(lose_the_context),
        SCENARIO(fault_on_own_default_stream),
        SCENARIO(short_lived_streams),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
