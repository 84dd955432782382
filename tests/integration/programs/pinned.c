/* Pinned buffers, and the guard zones behind them. */
#include "tests/integration/programs/program.h"

#include <string.h>

#pragma weak standin_allocation_size
#pragma weak standin_fail
#pragma weak standin_failed_call

#define WORDS 25U
#define MIB ((size_t)1 << 20)

static uint32_t *pinned_words(void)
{
    void *words;
    CUDA_OK(cuMemHostAlloc(&words, WORDS * sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
    return words;
}

static void overrun(void)
{
    const char *writer = scenario_argument(0), *ending = scenario_argument(1);
    use_device(0);
    uint32_t *words = pinned_words();
    if (strcmp(writer, "host") == 0)
        words[WORDS] = 1;
    else
        store_word((strcmp(writer, "checked") == 0 ? word_kernel : unchecked_word_kernel)("store_words"), NULL,
                   (uintptr_t)words, WORDS, 1);
    CUDA_OK(cuCtxSynchronize());
    if (strcmp(ending, "free") == 0)
        CUDA_OK(cuMemFreeHost(words));
    else if (strcmp(ending, "reset") == 0)
        CUDA_OK(cuDevicePrimaryCtxReset(0));
    else
        return;
    end_without_last_sweep();
}

static void long_copy(void)
{
    use_device(0);
    uint32_t *words = pinned_words();
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH(words, allocate(MIB), (WORDS + 1) * sizeof *words));
    CUDA_OK(cuMemFreeHost(words));
}

static void use_whole(size_t size, unsigned flags)
{
    char *host;
    CUdeviceptr device, inner, base, start;
    size_t length, range;
    CUDA_OK(cuMemHostAlloc((void **)&host, size, flags));
    REQUIRE(size % 4096 || (uintptr_t)host % 4096 == 0);
    memset(host, 1, size);
    CUDA_OK(cuMemHostGetDevicePointer(&device, host, 0));
    CUDA_OK(cuMemHostGetDevicePointer(&inner, host + size - 1, 0));
    REQUIRE(inner == device + size - 1);
    CUDA_OK(cuMemGetAddressRange(&base, &length, inner));
    CUDA_OK(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, inner));
    CUDA_OK(cuPointerGetAttribute(&range, CU_POINTER_ATTRIBUTE_RANGE_SIZE, inner));
    REQUIRE(base == device && start == device && length == size && range == size);
    CUDA_OK(cuMemcpyDtoH(host, allocate(size), size));
    CUDA_OK(cuMemFreeHost(host));
}

static void correct(void)
{
    const size_t sizes[] = {1, 101, 512, 4096, MIB, 2 * MIB};
    use_device(0);
    for (size_t index = 0; index < CG_COUNT(sizes); index++) {
        use_whole(sizes[index], CU_MEMHOSTALLOC_DEVICEMAP);
        use_whole(sizes[index], CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE);
    }
    void *nothing;
    CUDA_OK(cuMemAllocHost(&nothing, 0));
    pinned_words();
    CUDA_OK(cuDevicePrimaryCtxReset(0));
}

static void no_room(void)
{
    use_device(0);
    pinned_words();
    standin_fail("cuMemHostAlloc", 1, CUDA_ERROR_OUT_OF_MEMORY);
    use_whole(100, 0);
    REQUIRE(standin_failed_call());
}

/* A zone costs each of these buffers a further page, so the allowance is enough for 32. */
static void allowance(void)
{
    void *buffers[40];
    use_device(0);
    for (int round = 0; round < 2; round++) {
        for (size_t index = 0; index < CG_COUNT(buffers); index++) {
            CUDA_OK(cuMemAllocHost(&buffers[index], 2 * MIB));
            REQUIRE((standin_allocation_size((uintptr_t)buffers[index]) > 2 * MIB) == (index < 32));
        }
        for (size_t index = 0; index < CG_COUNT(buffers); index++)
            CUDA_OK(cuMemFreeHost(buffers[index]));
    }
}

/* The first argument has the flags, and the second says whether the buffer should have a zone. */
static void has_zone(void)
{
    void *buffer;
    use_device(0);
    CUDA_OK(cuMemHostAlloc(&buffer, 4096, (unsigned)scenario_number(0)));
    REQUIRE(standin_allocation_size((uintptr_t)buffer) == (scenario_number(1) ? 8192 : 4096));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(overrun), SCENARIO(long_copy), SCENARIO(correct),
                                                SCENARIO(no_room), SCENARIO(allowance), SCENARIO(has_zone)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
