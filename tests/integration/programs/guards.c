/* Writes by unchecked kernels, frees, and the quarantine. */
#include "tests/integration/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static CUfunction store;

static void start(void)
{
    use_device(0);
    store = unchecked_word_kernel("store_words");
}

static CUdeviceptr allocate_as(const char *kind, size_t size)
{
    CUdeviceptr address;
    size_t pitch;
    if (!strcmp(kind, "managed"))
        CUDA_OK(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
    else if (!strcmp(kind, "ordered"))
        CUDA_OK(cuMemAllocAsync(&address, size, NULL));
    else if (!strcmp(kind, "pitched"))
        CUDA_OK(cuMemAllocPitch(&address, &pitch, 512, size / 512, 4));
    else
        address = allocate(size);
    REQUIRE(address % 512 == 0);
    return address;
}

/* KIND SIZE INDEX */
static void write_word(void)
{
    start();
    CUdeviceptr buffer = allocate_as(scenario_argument(0), scenario_number(1));
    store_word(store, NULL, buffer, strtoll(scenario_argument(2), NULL, 10), 7);
    CUDA_OK(cuCtxSynchronize());
    CUDA_OK(cuMemFree(buffer));
}

/* HOW: the finding must be out before the call returns, since nothing else follows it. */
static void write_then_wait(void)
{
    start();
    const char *how = scenario_argument(0);
    CUstream stream = !strcmp(how, "copy") ? NULL : new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer = allocate(100), other = allocate(100);
    CUevent event;
    CUDA_OK(cuEventCreate(&event, 0));
    store_word(store, stream, buffer, 25, 7);
    CUDA_OK(cuEventRecord(event, stream));
    if (!strcmp(how, "device"))
        CUDA_OK(cuCtxSynchronize());
    else if (!strcmp(how, "stream"))
        CUDA_OK(cuStreamSynchronize(stream));
    else if (!strcmp(how, "event"))
        CUDA_OK(cuEventSynchronize(event));
    else if (!strcmp(how, "copy"))
        read_word(other);
    else if (!strcmp(how, "free"))
        CUDA_OK(cuMemFree(other));
    else if (!strcmp(how, "reset"))
        CUDA_OK(cuDevicePrimaryCtxReset(0));
    else
        return;
    _exit(0);
}

static void overflow_into_next_guard(void)
{
    start();
    CUdeviceptr buffer = allocate(1024);
    allocate(1024);
    int64_t first = 240;
    uint32_t value = 7;
    LAUNCH(store, 1, 256, NULL, &buffer, &first, &value);
    CUDA_OK(cuCtxSynchronize());
}

static void copy_between_guards(void)
{
    use_device(0);
    CUdeviceptr from = allocate(128), to = allocate(128);
    int64_t first = 0;
    CUDA_OK(cuMemsetD32(from, 1, 32));
    LAUNCH(unchecked_word_kernel("load_words"), 1, 33, NULL, &to, &from, &first);
    CUDA_OK(cuCtxSynchronize());
}

static void two_kernels_one_bad(void)
{
    start();
    CUdeviceptr buffer = allocate(128), other = allocate(128);
    int64_t first = 0;
    LAUNCH(unchecked_word_kernel("load_words"), 1, 32, NULL, &other, &buffer, &first);
    store_word(store, NULL, buffer, 32, 7);
    LAUNCH(unchecked_word_kernel("load_words"), 1, 32, NULL, &other, &buffer, &first);
    CUDA_OK(cuCtxSynchronize());
}

/* COUNT */
static void damage_many(void)
{
    start();
    for (uint64_t left = scenario_number(0); left; left--)
        store_word(store, NULL, allocate(64), 16, 7);
    CUDA_OK(cuCtxSynchronize());
}

/* KIND SIZE */
static void write_after_free(void)
{
    start();
    CUdeviceptr buffer = allocate_as(scenario_argument(0), scenario_number(1));
    CUDA_OK(!strcmp(scenario_argument(0), "ordered") ? cuMemFreeAsync(buffer, NULL) : cuMemFree(buffer));
    store_word(store, NULL, buffer, (int64_t)scenario_number(1) / 4 - 1, 7);
    CUDA_OK(cuCtxSynchronize());
}

/* INDEX: prints what an unchecked kernel reads there in a new buffer. */
static void read_new_buffer(void)
{
    use_device(0);
    CUdeviceptr from = allocate(100), to = allocate(4);
    int64_t first = (int64_t)scenario_number(0);
    LAUNCH(unchecked_word_kernel("load_words"), 1, 1, NULL, &to, &from, &first);
    printf("%08x\n", read_word(to));
}

/* SIZE */
static void free_twice(void)
{
    use_device(0);
    CUdeviceptr buffer = allocate(scenario_number(0));
    CUDA_OK(cuMemFree(buffer));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer));
}

/* OFFSET */
static void free_moved_pointer(void)
{
    use_device(0);
    CUdeviceptr buffer = allocate(4096);
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer + (uint64_t)strtoll(scenario_argument(0), NULL, 10)));
    CUDA_OK(cuMemFree(buffer));
}

static void leak_one_of_two(void)
{
    use_device(0);
    allocate(100);
    CUDA_OK(cuMemFree(allocate(200)));
}

static void quarantine_is_free_memory(void)
{
    use_device(0);
    const size_t chunk = (size_t)32 << 20;
    size_t before, after, total;
    CUDA_OK(cuMemGetInfo(&before, &total));
    CUDA_OK(cuMemFree(allocate(chunk)));
    CUDA_OK(cuMemGetInfo(&after, &total));
    REQUIRE(after == before);
    CUDA_OK(cuMemFree(allocate(cg_round_down(after, (size_t)2 << 20))));
}

/* The device is filled with as many pages as the driver says are free, each a buffer of its own. */
static void fill_device(void)
{
    use_device(0);
    const size_t page = (size_t)2 << 20;
    size_t free_bytes, total;
    CUDA_OK(cuMemGetInfo(&free_bytes, &total));
    for (size_t pages = free_bytes / page; pages; pages--)
        allocate(page);
}

/* INDEX: an unchecked kernel reads there in a buffer of 128 words. */
static void read_until_fault(void)
{
    start();
    CUdeviceptr from = allocate(512), to = allocate(512);
    int64_t first = strtoll(scenario_argument(0), NULL, 10);
    store_word(store, NULL, to, 0, 1);
    LAUNCH(unchecked_word_kernel("load_words"), 1, 1, NULL, &to, &from, &first);
    cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&to, &(int64_t){0}, &(uint32_t){2}}, NULL);
    CUDA_OK(cuCtxSynchronize());
}

static const struct scenario scenarios[] = {
    SCENARIO(write_word),          SCENARIO(write_then_wait),     SCENARIO(overflow_into_next_guard),
    SCENARIO(copy_between_guards), SCENARIO(two_kernels_one_bad), SCENARIO(damage_many),
    SCENARIO(write_after_free),    SCENARIO(read_new_buffer),     SCENARIO(free_twice),
    SCENARIO(free_moved_pointer),  SCENARIO(leak_one_of_two),     SCENARIO(quarantine_is_free_memory),
    SCENARIO(fill_device),         SCENARIO(read_until_fault),
};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
