/*
 * A benchmark: 27,000 streams come and go, each with one launch. Prints the microseconds and the heap bytes that a
 * stream costs, early and late. The argument's letters say what else each stream does: `a` allocates a buffer in stream
 * order and frees it, `s` is synchronised, `e` is waited for by an event, and `t` is the default stream of a new
 * thread.
 */
#include "tests/integration/programs/program.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define ROUNDS 9
#define STREAMS_PER_ROUND 3000

static const char *letters;
static CUcontext context;
static CUfunction store;
static CUdeviceptr word;
static CUevent event;

static void *use_stream(void *handle)
{
    CUdeviceptr buffer = word;
    CUDA_OK(cuCtxSetCurrent(context));
    if (strchr(letters, 'a'))
        CUDA_OK(cuMemAllocAsync(&buffer, 400, handle));
    store_word(store, handle, buffer, 0, 7);
    if (strchr(letters, 'a'))
        CUDA_OK(cuMemFreeAsync(buffer, handle));
    if (strchr(letters, 's'))
        CUDA_OK(cuStreamSynchronize(handle));
    if (strchr(letters, 'e')) {
        CUDA_OK(cuEventRecord(event, handle));
        CUDA_OK(cuEventSynchronize(event));
    }
    return NULL;
}

static void one_stream(void)
{
    if (strchr(letters, 't')) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, use_stream, CU_STREAM_PER_THREAD) == 0);
        pthread_join(thread, NULL);
    } else {
        CUstream stream = new_stream(CU_STREAM_DEFAULT);
        use_stream(stream);
        CUDA_OK(cuStreamDestroy(stream));
    }
}

int main(int argc, char **argv)
{
    letters = argc > 1 ? argv[1] : "";
    context = use_device(0);
    store = word_kernel("store_words");
    word = allocate(4);
    CUDA_OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int round = 0; round < ROUNDS; round++) {
        struct timespec start, end;
        double heap = (double)mallinfo2().uordblks;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int count = 0; count < STREAMS_PER_ROUND; count++)
            one_stream();
        clock_gettime(CLOCK_MONOTONIC, &end);
        double us = (double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) / 1e3;
        if (round == 1 || round == ROUNDS - 1)
            printf("%s: %.0f us, %.0f bytes%s", round == 1 ? "early" : "late", us / STREAMS_PER_ROUND,
                   ((double)mallinfo2().uordblks - heap) / STREAMS_PER_ROUND, round == 1 ? "; " : "\n");
    }
    return 0;
}
