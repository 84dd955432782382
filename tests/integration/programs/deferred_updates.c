/*
 * The updates of stream-ordered buffers are put off, and must then neither come too early nor add a wait. With `pinned`
 * as the first argument, a kernel that was given pinned memory seems to be running, so they are put off past events
 * too.
 */
#include "tests/integration/programs/program.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* A real driver lacks these, and only a scenario for the stand-in calls them. */
#pragma weak standin_hold
#pragma weak standin_release

#define MIB ((size_t)1 << 20)

static CUcontext context;
static CUfunction store, load;
static CUdeviceptr word, copy, buffer;
static CUstream first, second, given_pinned;
static CUevent event;

static void start(unsigned stream_flags)
{
    context = use_device(0);
    store = word_kernel("store_words");
    load = word_kernel("load_words");
    word = allocate(4);
    copy = allocate(4);
    first = new_stream(stream_flags);
    second = new_stream(stream_flags);
    CUDA_OK(cuEventCreate(&event, 0));
    CUDA_OK(cuMemAllocAsync(&buffer, 400, NULL));
    store_word(store, NULL, buffer, 0, 5);
    LAUNCH(load, 1, 1, NULL, &word, &buffer, &(int64_t){0});
    CUDA_OK(cuCtxSynchronize());
    void *flag;
    CUDA_OK(cuMemAllocHost(&flag, 4));
    given_pinned = new_stream(CU_STREAM_NON_BLOCKING);
    if (strcmp(scenario_argument(0), "pinned") == 0)
        store_word(store, given_pinned, (uintptr_t)flag, 0, 1);
}

static void hold_read_and_free(CUstream stream)
{
    hold_stream(stream);
    LAUNCH(load, 1, 1, stream, &copy, &buffer, &(int64_t){0});
    CUDA_OK(cuMemFreeAsync(buffer, stream));
}

static void require_no_early_poison(CUstream held)
{
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    store_word(store, other, word, 0, 1);
    CUDA_OK(cuStreamSynchronize(other));
    release_stream(held);
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(copy) == 5);
}

/* A query queues nothing, so it doesn't order one blocking stream after another. */
static void query_legacy_stream(void)
{
    start(CU_STREAM_DEFAULT);
    CUDA_OK(cuMemsetD32Async(word, 0, 1, NULL));
    hold_read_and_free(first);
    CUDA_RETURNS(CUDA_ERROR_NOT_READY, cuStreamQuery(NULL));
    CUDA_OK(cuMemsetD32Async(word, 0, 1, second));
    CUDA_OK(cuStreamSynchronize(second));
    require_no_early_poison(first);
}

static void *wait_for_event(void *unused)
{
    CUDA_OK(cuCtxSetCurrent(context));
    CUDA_OK(cuEventSynchronize(event));
    return unused;
}

static void record_event_during_wait(void)
{
    pthread_t thread;
    start(CU_STREAM_NON_BLOCKING);
    standin_hold(second);
    CUDA_OK(cuEventRecord(event, second));
    REQUIRE(pthread_create(&thread, NULL, wait_for_event, NULL) == 0);
    usleep(100000);
    hold_read_and_free(first);
    CUDA_OK(cuEventRecord(event, first));
    standin_release(second);
    pthread_join(thread, NULL);
    require_no_early_poison(first);
}

/* An update that went to the legacy stream at the launch would make the kernel wait for the held copy. */
static void launch_beside_held_copy(void)
{
    start(CU_STREAM_DEFAULT);
    CUDA_OK(cuMemAllocAsync(&buffer, 400, NULL));
    CUDA_OK(cuMemsetD32Async(copy, 0, 1, first));
    hold_stream(first);
    CUDA_OK(cuMemcpyDtoDAsync(buffer, copy, 4, first));
    store_word(store, second, word, 0, 1);
    CUDA_OK(cuStreamSynchronize(second));
    release_stream(first);
}

static void order_second_after_first(void)
{
    CUDA_OK(cuEventRecord(event, first));
    CUDA_OK(cuStreamWaitEvent(second, event, 0));
}

/* The device has 1 GiB. */
static void allocate_most_of_device_twice(void)
{
    start(CU_STREAM_NON_BLOCKING);
    CUDA_OK(cuMemAllocAsync(&buffer, 600 * MIB, first));
    order_second_after_first();
    store_word(store, second, buffer, 0, 1);
    CUDA_OK(cuMemFreeAsync(buffer, second));
    CUDA_OK(cuStreamSynchronize(second));
    CUDA_OK(cuMemAllocAsync(&buffer, 600 * MIB, second));
}

/* These two end only if nothing of ours makes the second stream, which sets the word, wait for the first. */
static void wait_for_word(void)
{
    CUDA_OK(cuStreamWaitValue32(first, word, 1, CU_STREAM_WAIT_VALUE_EQ));
}

static void update_legacy_stream_late(void)
{
    start(CU_STREAM_DEFAULT);
    hold_stream(CU_STREAM_LEGACY);
    CUDA_OK(cuMemAllocAsync(&buffer, 400, NULL));
    wait_for_word();
    CUDA_OK(cuStreamSynchronize(given_pinned));
    store_word(store, second, word, 0, 1);
    release_stream(CU_STREAM_LEGACY);
    CUDA_OK(cuCtxSynchronize());
}

/* The quarantine holds only one of the two buffers. */
static void evict_from_legacy_stream(void)
{
    start(CU_STREAM_DEFAULT);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr later;
    CUDA_OK(cuMemAllocAsync(&buffer, 300000, NULL));
    CUDA_OK(cuMemAllocAsync(&later, 300000, other));
    CUDA_OK(cuMemFreeAsync(buffer, NULL));
    wait_for_word();
    CUDA_OK(cuMemFreeAsync(later, other));
    store_word(store, second, word, 0, 1);
    CUDA_OK(cuCtxSynchronize());
}

/* The second stream takes over a free that the first has yet to reach, and a third then rewrites that page's bounds. */
static void take_over_pending_free(void)
{
    start(CU_STREAM_NON_BLOCKING);
    CUstream third = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr neighbour;
    store_word(store, second, word, 0, 1);
    store_word(store, third, word, 0, 1);
    CUDA_OK(cuMemAllocAsync(&buffer, 400, first));
    store_word(store, first, buffer, 0, 5);
    hold_read_and_free(first);
    CUDA_OK(cuStreamSynchronize(second));
    order_second_after_first();
    store_word(store, second, word, 0, 1);
    CUDA_OK(cuMemAllocAsync(&neighbour, 400, third));
    store_word(store, third, neighbour, 0, 1);
    CUDA_OK(cuStreamSynchronize(third));
    require_no_early_poison(first);
}

/* As that, but the poison can't be sent at once, and the second stream has an older event of ours. */
static void take_over_behind_older_event(void)
{
    start(CU_STREAM_NON_BLOCKING);
    CUstream third = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr unused;
    CUevent after_allocation;
    CUDA_OK(cuEventCreate(&after_allocation, 0));
    hold_stream(first);
    CUDA_OK(cuMemAllocAsync(&buffer, 400, first));
    CUDA_OK(cuEventRecord(event, first));
    CUDA_OK(cuStreamWaitEvent(third, event, 0));
    store_word(store, third, word, 0, 1);
    release_stream(first);
    CUDA_OK(cuMemsetD32Async(buffer, 5, 100, first));
    CUDA_OK(cuStreamSynchronize(first));
    hold_read_and_free(first);
    CUDA_OK(cuMemAllocAsync(&unused, 400, second));
    CUDA_OK(cuEventRecord(after_allocation, second));
    order_second_after_first();
    store_word(store, second, word, 0, 1);
    CUDA_OK(cuStreamSynchronize(third));
    CUDA_OK(cuEventSynchronize(after_allocation));
    require_no_early_poison(first);
}

static void free_on_other_device(void)
{
    use_device(1);
    CUstream elsewhere = new_stream(CU_STREAM_NON_BLOCKING);
    start(CU_STREAM_NON_BLOCKING);
    CUDA_OK(cuMemAllocAsync(&buffer, 1024, first));
    CUDA_OK(cuEventRecord(event, first));
    hold_stream(first);
    store_word(store, first, word, 0, 1);
    CUDA_OK(cuStreamWaitEvent(elsewhere, event, 0));
    CUDA_OK(cuMemFreeAsync(buffer, elsewhere));
    CUDA_OK(cuStreamSynchronize(elsewhere));
    CUDA_OK(cuMemAllocAsync(&buffer, 1100, second));
    CUDA_OK(cuMemsetD32Async(buffer, 5, 275, second));
    CUDA_OK(cuStreamSynchronize(second));
    release_stream(first);
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(buffer + 1096) == 5);
}

static void overrun_buffer_of_destroyed_stream(void)
{
    start(CU_STREAM_NON_BLOCKING);
    CUDA_OK(cuMemAllocAsync(&buffer, 100, first));
    order_second_after_first();
    CUDA_OK(cuStreamDestroy(first));
    store_word(store, second, buffer, 25, 7);
    CUDA_OK(cuCtxSynchronize());
}

static void write_after_free_on_other_stream(void)
{
    start(CU_STREAM_NON_BLOCKING);
    CUDA_OK(cuMemFreeAsync(buffer, first));
    order_second_after_first();
    store_word(store, second, buffer, 0, 7);
    CUDA_OK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(query_legacy_stream),
        SCENARIO(record_event_during_wait),
        SCENARIO(launch_beside_held_copy),
        SCENARIO(allocate_most_of_device_twice),
        SCENARIO(free_on_other_device),
        SCENARIO(update_legacy_stream_late),
        SCENARIO(evict_from_legacy_stream),
        SCENARIO(take_over_pending_free),
        SCENARIO(take_over_behind_older_event),
        SCENARIO(overrun_buffer_of_destroyed_stream),
        SCENARIO(write_after_free_on_other_stream),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
