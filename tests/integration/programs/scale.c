/* Workloads for tests/bench/scale.py. Each takes a count or a file, and prints its seconds and the most heap that it
 * used. */
#include "tests/integration/programs/program.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BUFFER_SIZE 400
#define PAIRS_PER_SYNC 1000

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void live_buffers(void)
{
    uint64_t count = scenario_number(0);
    CUdeviceptr *buffers = calloc(count, sizeof *buffers);
    REQUIRE(buffers);
    use_device(0);
    for (uint64_t i = 0; i < count; i++)
        buffers[i] = allocate(BUFFER_SIZE);
    store_word(word_kernel("store_words"), NULL, buffers[count / 2], 0, 1);
    CUDA_OK(cuCtxSynchronize());
    for (uint64_t i = 0; i < count; i++)
        CUDA_OK(cuMemFree(buffers[i]));
    free(buffers);
}

static void pairs(void)
{
    use_device(0);
    CUfunction kernel = word_kernel("store_words");
    CUdeviceptr kept = allocate(BUFFER_SIZE);
    for (uint64_t i = 0; i < scenario_number(0); i++) {
        CUDA_OK(cuMemFree(allocate(BUFFER_SIZE + i % 7 * 256)));
        if (i % PAIRS_PER_SYNC == 0) {
            store_word(kernel, NULL, kept, 0, 1);
            CUDA_OK(cuCtxSynchronize());
        }
    }
}

/* Each round makes and destroys an event and a graph, and launches twice. */
static void launches(void)
{
    use_device(0);
    CUfunction kernel = word_kernel("store_words");
    CUdeviceptr kept = allocate(BUFFER_SIZE);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (uint64_t i = 0; i < scenario_number(0); i++) {
        CUevent event = NULL;
        CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        store_word(kernel, stream, kept, 0, 1);
        CUgraphExec executable = end_capture(stream);
        CUDA_OK(cuGraphLaunch(executable, stream));
        store_word(kernel, stream, kept, 1, 1);
        CUDA_OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
        CUDA_OK(cuEventRecord(event, stream));
        CUDA_OK(cuEventSynchronize(event));
        CUDA_OK(cuEventDestroy(event));
        CUDA_OK(cuGraphExecDestroy(executable));
    }
}

static void module(void)
{
    CUmodule loaded = NULL;
    use_device(0);
    CUDA_OK(cuModuleLoad(&loaded, scenario_argument(0)));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(live_buffers), SCENARIO(pairs), SCENARIO(launches),
                                                SCENARIO(module)};
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TRIM_THRESHOLD, -1);
    char *heap_start = sbrk(0);
    double start = seconds();
    int status = RUN_SCENARIO(scenarios, argc, argv);
    /* The heap leaves out the stand-in's device memory, which the resident size would count. */
    printf("%.3f %td\n", seconds() - start, (char *)sbrk(0) - heap_start);
    return status;
}
