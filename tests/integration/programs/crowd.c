/* Many threads in the hooks at once. */
#include "tests/integration/programs/program.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 32
#define BUSY_THREADS 4
#define FORKS 20
#define CHILD_STATUS 7
#define CHILD_TIME_LIMIT_S 30
#define OVERRUN_SIZE 1000

static pthread_barrier_t all_started;
static atomic_bool should_stop;
static atomic_uint rounds_done;

struct worker {
    unsigned number, seed;
    CUfunction kernel;
    CUstream stream;
};

static int device_for(unsigned number)
{
    int count;
    CUDA_OK(cuInit(0));
    CUDA_OK(cuDeviceGetCount(&count));
    return (int)number % count;
}

static struct worker new_worker(unsigned number)
{
    use_device(device_for(number));
    CUstream streams[] = {NULL, CU_STREAM_PER_THREAD, new_stream(CU_STREAM_DEFAULT),
                          new_stream(CU_STREAM_NON_BLOCKING)};
    return (struct worker){number, number,
                           number % 3 ? word_kernel("store_words") : unchecked_word_kernel("store_words"),
                           streams[number / 2 % CG_COUNT(streams)]};
}

static void one_round(struct worker *worker)
{
    size_t words = 2 + (size_t)rand_r(&worker->seed) % (rand_r(&worker->seed) % 16 ? 2000 : 600000);
    bool in_stream_order = rand_r(&worker->seed) % 3 == 0;
    uint32_t sent = (uint32_t)rand_r(&worker->seed);
    uint32_t seen[2] = {0};
    CUdeviceptr buffer = 0;
    CUDA_OK(in_stream_order ? cuMemAllocAsync(&buffer, words * sizeof sent, worker->stream)
                            : cuMemAlloc(&buffer, words * sizeof sent));
    CUdeviceptr tail = buffer + (words - 2) * sizeof sent;
    CUDA_OK(cuMemcpyHtoDAsync(tail, &sent, sizeof sent, worker->stream));
    store_word(worker->kernel, worker->stream, buffer, (int64_t)words - 1, worker->number);
    CUDA_OK(cuMemcpyDtoHAsync(seen, tail, sizeof seen, worker->stream));
    CUDA_OK(rand_r(&worker->seed) % 4 ? cuStreamSynchronize(worker->stream) : cuCtxSynchronize());
    REQUIRE(seen[0] == sent && seen[1] == worker->number);
    CUDA_OK(in_stream_order ? cuMemFreeAsync(buffer, worker->stream) : cuMemFree(buffer));
    rounds_done++;
}

static void *work_correctly(void *number)
{
    pthread_barrier_wait(&all_started);
    struct worker worker = new_worker((uintptr_t)number);
    for (uint64_t round = 0; round < scenario_number(0); round++)
        one_round(&worker);
    return NULL;
}

static void *work_and_overrun(void *number)
{
    work_correctly(number);
    store_word(word_kernel("store_words"), NULL, allocate(OVERRUN_SIZE), OVERRUN_SIZE / sizeof(uint32_t), 1);
    CUDA_OK(cuCtxSynchronize());
    return NULL;
}

/* Each capture must survive what the other threads do, and what cudaguard does on their behalf. */
static void *capture_and_replay(void *number)
{
    use_device(0);
    CUfunction kernel = word_kernel("store_words");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    pthread_barrier_wait(&all_started);
    for (uint32_t round = 0; round < scenario_number(0); round++) {
        CUdeviceptr buffer = 0;
        uint32_t seen = 0;
        CUDA_OK(cuMemAlloc(&buffer, sizeof seen));
        CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        store_word(kernel, stream, buffer, 0, round);
        CUgraphExec executable = end_capture(stream);
        CUDA_OK(cuGraphLaunch(executable, stream));
        CUDA_OK(cuMemcpyDtoHAsync(&seen, buffer, sizeof seen, stream));
        CUDA_OK(cuStreamSynchronize(stream));
        REQUIRE(seen == round);
        CUDA_OK(cuGraphExecDestroy(executable));
        CUDA_OK(cuMemFree(buffer));
    }
    return number;
}

static void *own_contexts(void *number)
{
    pthread_barrier_wait(&all_started);
    for (uint64_t round = 0; round < scenario_number(0) / 8; round++) {
        CUcontext context = new_context(device_for((uintptr_t)number));
        struct worker worker = {(uintptr_t)number, (unsigned)round, word_kernel("store_words"), NULL};
        one_round(&worker);
        allocate(OVERRUN_SIZE);
        CUDA_OK(cuCtxDestroy(context));
    }
    return NULL;
}

static void *work_until_stopped(void *number)
{
    struct worker worker = new_worker((uintptr_t)number);
    pthread_barrier_wait(&all_started);
    while (!should_stop)
        one_round(&worker);
    return NULL;
}

static void run_threads(unsigned count, void *(*work)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_started, NULL, count + 1);
    for (uintptr_t number = 0; number < count; number++)
        REQUIRE(pthread_create(&threads[number], NULL, work, (void *)number) == 0);
    pthread_barrier_wait(&all_started);
    if (meanwhile)
        meanwhile();
    should_stop = true;
    for (unsigned number = 0; number < count; number++)
        pthread_join(threads[number], NULL);
}

static void fork_repeatedly(void)
{
    for (int round = 0; round < FORKS; round++) {
        int status = 0;
        if (fork() == 0) {
            CUdeviceptr buffer = 0;
            alarm(CHILD_TIME_LIMIT_S);
            if (round % 2)
                execl("/bin/sh", "sh", "-c", "exit 7", NULL);
            if (strcmp(scenario_argument(1), "ends-at-once") == 0)
                _exit(CHILD_STATUS);
            CUDA_RETURNS(CUDA_ERROR_NOT_INITIALIZED, cuMemAlloc(&buffer, 1));
            exit(CHILD_STATUS);
        }
        REQUIRE(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == CHILD_STATUS);
    }
}

/* Arguments: the rounds for each thread. */
static void correct(void)
{
    run_threads(THREADS, work_correctly, NULL);
}

static void overruns(void)
{
    run_threads(THREADS, work_and_overrun, NULL);
}

static void captures(void)
{
    run_threads(THREADS, capture_and_replay, NULL);
}

static void contexts(void)
{
    run_threads(BUSY_THREADS, own_contexts, NULL);
}

static void forks(void)
{
    run_threads(BUSY_THREADS, work_until_stopped, fork_repeatedly);
}

static void *allocate_until_refused(void *number)
{
    CUdeviceptr buffer = 0;
    use_device(0);
    pthread_barrier_wait(&all_started);
    while (cuMemAlloc(&buffer, OVERRUN_SIZE) == CUDA_SUCCESS && cuCtxSynchronize() == CUDA_SUCCESS &&
           cuMemFree(buffer) == CUDA_SUCCESS)
        rounds_done++;
    pause();
    return number;
}

static void exit_soon(void)
{
    while (rounds_done < scenario_number(0))
        sched_yield();
    exit(0);
}

static void exits(void)
{
    run_threads(BUSY_THREADS, allocate_until_refused, exit_soon);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(correct),  SCENARIO(overruns), SCENARIO(captures),
                                                SCENARIO(contexts), SCENARIO(forks),    SCENARIO(exits)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
