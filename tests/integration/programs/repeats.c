/* One kernel that is launched or replayed many times with one buffer, and what may happen to either afterwards. */
#include "tests/integration/programs/program.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 256, ROOT_OFFSET = 16, LAUNCHES = 300 };

static CUmodule module;
static CUfunction store;
static CUstream stream;
static CUdeviceptr buffer;

/* Every scenario's first argument says whether this is a `launch` or a `graph`. */
static void store_at(int64_t index, unsigned times, bool waits_each_time)
{
    CUgraphExec executable = NULL;
    if (!strcmp(scenario_argument(0), "graph")) {
        CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        store_word(store, stream, buffer + ROOT_OFFSET, index, 7);
        executable = end_capture(stream);
    }
    while (times--) {
        if (executable)
            CUDA_OK(cuGraphLaunch(executable, stream));
        else
            store_word(store, stream, buffer + ROOT_OFFSET, index, 7);
        if (waits_each_time)
            CUDA_OK(cuCtxSynchronize());
    }
}

static void start(void)
{
    use_device(0);
    CUDA_OK(cuModuleLoadData(&module, word_kernels));
    CUDA_OK(cuModuleGetFunction(&store, module, "store_words"));
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    buffer = allocate(BYTES);
}

static void warm_up(void)
{
    start();
    store_at(0, LAUNCHES, false);
}

/* HOW INDEX */
static void write_word(void)
{
    warm_up();
    store_at(strtoll(scenario_argument(1), NULL, 10), 1, true);
}

/* HOW FREE */
static void write_after_free(void)
{
    warm_up();
    store_at(0, 1, false);
    CUDA_OK(strcmp(scenario_argument(1), "ordered") ? cuMemFree(buffer) : cuMemFreeAsync(buffer, stream));
    store_at(0, 1, false);
}

/* The second buffer is smaller, and outlives the first. */
static void write_past_successor(void)
{
    warm_up();
    CUdeviceptr first = buffer;
    buffer = allocate(BYTES / 2);
    store_at(0, LAUNCHES, true);
    CUDA_OK(cuMemFree(first));
    store_at((BYTES / 2 - ROOT_OFFSET) / 4, 1, false);
}

static void write_past_new_piece(void)
{
    int (*register_piece)(const void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "cudaguard_register_piece");
    warm_up();
    REQUIRE(register_piece);
    register_piece((const void *)buffer, 2 * (size_t)ROOT_OFFSET, ROOT_OFFSET);
    store_at(ROOT_OFFSET / 4, 1, false);
    CUDA_OK(cuCtxSynchronize());
}

static void free_after_unloading(void)
{
    warm_up();
    CUDA_OK(cuModuleUnload(module));
    CUDA_OK(cuMemFree(buffer));
    store_word(word_kernel("store_words"), stream, allocate(BYTES), 0, 7);
    CUDA_OK(cuCtxSynchronize());
}

/* The last two need the stand-in. */
static void write_after_refused_unloading(void)
{
    warm_up();
    standin_fail("cuModuleUnload", 1, CUDA_ERROR_NOT_PERMITTED);
    CUDA_RETURNS(CUDA_ERROR_NOT_PERMITTED, cuModuleUnload(module));
    CUDA_OK(cuMemFree(buffer));
    store_at(0, 1, true);
}

/* HOW MEMORY */
static void add_no_wait(void)
{
    start();
    bool is_ordered = !strcmp(scenario_argument(1), "ordered");
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr others = allocate(BYTES);
    if (is_ordered)
        CUDA_OK(cuMemAllocAsync(&buffer, BYTES, stream));
    store_word(store, other, others, 0, 7);
    store_at(0, 1, true);
    store_word(store, other, others, 0, 7);
    uint64_t waits = standin_calls("cuStreamWaitEvent");
    store_at(0, LAUNCHES, false);
    if (is_ordered)
        CUDA_OK(cuMemFreeAsync(buffer, stream));
    store_word(store, other, others, 0, 7);
    REQUIRE(standin_calls("cuStreamWaitEvent") == waits);
}

static const struct scenario scenarios[] = {
    SCENARIO(write_word),           SCENARIO(write_after_free),     SCENARIO(write_past_successor),
    SCENARIO(write_past_new_piece), SCENARIO(free_after_unloading), SCENARIO(write_after_refused_unloading),
    SCENARIO(add_no_wait),
};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
