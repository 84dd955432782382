/* Streams that end, run far behind the host, or are ordered in roundabout ways. */
#include "tests/integration/programs/program.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static CUcontext context;
static CUfunction store;
static sem_t turn;

static void start(void)
{
    context = use_device(0);
    store = word_kernel("store_words");
    REQUIRE(sem_init(&turn, 0, 0) == 0);
}

static void give_turn(void *unused)
{
    (void)unused;
    sem_post(&turn);
}

static void await_turn(void *unused)
{
    (void)unused;
    sem_wait(&turn);
}

static CUdeviceptr allocate_on(CUstream stream, size_t size)
{
    CUdeviceptr buffer;
    CUDA_OK(cuMemAllocAsync(&buffer, size, stream));
    return buffer;
}

static void order_after(CUstream later, CUstream earlier)
{
    CUevent event;
    CUDA_OK(cuEventCreate(&event, 0));
    CUDA_OK(cuEventRecord(event, earlier));
    CUDA_OK(cuStreamWaitEvent(later, event, 0));
    CUDA_OK(cuEventDestroy(event));
}

/* The host learns that a kernel has ended from a stream that follows it. */
static void free_after_relayed_signal(void)
{
    start();
    CUstream user = new_stream(CU_STREAM_NON_BLOCKING), relay = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer = allocate_on(user, 1024);
    store_word(store, user, buffer, 0, 7);
    order_after(relay, user);
    CUDA_OK(cuLaunchHostFunc(relay, give_turn, NULL));
    await_turn(NULL);
    CUDA_OK(cuMemFreeAsync(buffer, new_stream(CU_STREAM_NON_BLOCKING)));
    CUDA_OK(cuCtxSynchronize());
}

/* The table is changed for other buffers while the kernel of one that has left it is still queued. */
static void allocate_ahead_of_held_stream(void)
{
    start();
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), working = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr early = allocate_on(held, 4096);
    store_word(store, held, early, 0, 7);
    CUDA_OK(cuStreamSynchronize(held));
    hold_stream(held);
    store_word(store, held, early, 1000, 7);
    CUDA_OK(cuMemFreeAsync(early, held));
    store_word(store, working, allocate(100), 0, 7);
    CUDA_OK(cuStreamSynchronize(working));
    release_stream(held);
    CUDA_OK(cuCtxSynchronize());
}

/* The good launch and the bad one are queued together. */
static void use_after_free_among_streams(void)
{
    start();
    CUstream owner = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    allocate_on(other, 100);
    hold_stream(owner);
    CUdeviceptr buffer = allocate_on(owner, 100);
    store_word(store, owner, buffer, 0, 7);
    CUDA_OK(cuMemFreeAsync(buffer, owner));
    store_word(store, owner, buffer, 1, 7);
    release_stream(owner);
    CUDA_OK(cuCtxSynchronize());
}

/* Anything added to the blocking stream would follow the legacy stream, and hang. */
static void wait_before_legacy_work(void)
{
    start();
    CUstream stream = new_stream(0);
    store_word(unchecked_word_kernel("store_words"), stream, allocate(100), 0, 7);
    CUDA_OK(cuLaunchHostFunc(NULL, await_turn, NULL));
    CUDA_OK(cuStreamSynchronize(stream));
    give_turn(NULL);
    CUDA_OK(cuCtxSynchronize());
}

/* cuMemFree of a pool's buffer doesn't wait, and bare the queued kernel still finds the data. */
static void free_pool_buffer_at_once(void)
{
    start();
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), working = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer = allocate_on(held, 4), copy = allocate(4);
    CUfunction load = unchecked_word_kernel("load_words");
    store_word(store, held, buffer, 0, 7);
    CUDA_OK(cuStreamSynchronize(held));
    hold_stream(held);
    LAUNCH(load, 1, 1, held, &copy, &buffer, &(int64_t){0});
    CUDA_OK(cuMemFree(buffer));
    store_word(store, working, allocate(4), 0, 1);
    CUDA_OK(cuStreamSynchronize(working));
    release_stream(held);
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(copy) == 7);
}

/* The buffer has gone by the time that its record is read, and an unchecked kernel had it too. */
static void overrun_then_free(void)
{
    start();
    CUfunction unchecked = unchecked_word_kernel("store_words");
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING);
    hold_stream(held);
    CUdeviceptr buffer = allocate_on(held, 100);
    store_word(unchecked, held, buffer, 0, 7);
    store_word(store, held, buffer, 25, 7);
    CUDA_OK(cuMemFreeAsync(buffer, held));
    release_stream(held);
    CUDA_OK(cuCtxSynchronize());
}

static void *do_task(void *stream)
{
    CUDA_OK(cuCtxSetCurrent(context));
    CUdeviceptr buffer = allocate_on(stream, 8 * MIB);
    store_word(store, stream, buffer, 0, 7);
    CUDA_OK(cuStreamSynchronize(stream));
    CUDA_OK(cuMemFreeAsync(buffer, stream));
    return NULL;
}

/* WHAT: each task has a stream or a thread, which ends right after its free. Then nearly all memory is asked for. */
static void free_then_end(void)
{
    start();
    size_t available, total;
    CUDA_OK(cuMemGetInfo(&available, &total));
    for (int task = 0; task < 8; task++) {
        if (!strcmp(scenario_argument(0), "stream")) {
            CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
            do_task(stream);
            CUDA_OK(cuStreamDestroy(stream));
        } else {
            pthread_t thread;
            REQUIRE(!pthread_create(&thread, NULL, do_task, CU_STREAM_PER_THREAD) && !pthread_join(thread, NULL));
        }
    }
    /* The frees end by themselves; any wait for them would tell the library so. */
    CUdeviceptr all;
    for (int attempts = 1000; cuMemAllocAsync(&all, available - 16 * MIB, NULL) != CUDA_SUCCESS; usleep(10000))
        REQUIRE(--attempts);
}

static const struct scenario scenarios[] = {
    SCENARIO(free_after_relayed_signal),
    SCENARIO(allocate_ahead_of_held_stream),
    SCENARIO(use_after_free_among_streams),
    SCENARIO(wait_before_legacy_work),
    SCENARIO(free_then_end),
    SCENARIO(overrun_then_free),
    SCENARIO(free_pool_buffer_at_once),
};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
