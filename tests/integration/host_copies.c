/* Copies with good and bad host ranges. test_host_copies.py builds this with AddressSanitizer. */
#include "tests/integration/programs/program.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#define SIZE 400
#define ROW 64
#define ROOM (8 << 20)

static CUdeviceptr device;

static void heap_read(void)
{
    char *host = calloc(SIZE, 1); // ALLOCATED
    CUDA_OK(cuMemcpyHtoD(device, host, SIZE + 1));
    free(host);
}

static void large_heap_write(void)
{
    char *host = malloc(ROOM - 1);
    CUDA_OK(cuMemcpy((uintptr_t)host, device, ROOM));
    free(host);
}

static void stack_read(void)
{
    char totals[SIZE] = {0};
    CUDA_OK(cuMemcpyHtoDAsync(device, totals, SIZE + 4, NULL));
    CUDA_OK(cuCtxSynchronize());
}

static void freed_read(void)
{
    char *volatile host = malloc(SIZE);
    free(host);
    CUDA_OK(cuMemcpyHtoD(device, host, SIZE)); // NOLINT(clang-analyzer-unix.Malloc)
}

static void both_sides_too_short(void)
{
    char *host = malloc(SIZE);
    cuMemcpyHtoD(allocate(SIZE), host, SIZE + 1);
    free(host);
}

static CUDA_MEMCPY3D rows_from(const char *host, size_t height, size_t depth)
{
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = host,
                           .srcPitch = 2 * ROW,
                           .srcHeight = 3,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = device,
                           .dstPitch = ROW,
                           .dstHeight = 3,
                           .WidthInBytes = ROW,
                           .Height = height,
                           .Depth = depth};
}

static void one_row_too_many(void)
{
    char *host = calloc(4, ROW);
    CUDA_MEMCPY3D copy = rows_from(host, 3, 1);
    CUDA_OK(cuMemcpy3D(&copy));
    free(host);
}

static void refused_by_the_driver(void)
{
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD(0, (void *)0xdeadbeefdeadbeef, SIZE));
}

static void correct(void)
{
    char *host = calloc(ROOM, 1);
    CUDA_OK(cuMemcpyHtoD(device, host, ROOM));
    CUDA_OK(cuMemcpyDtoH(host + ROOM, device, 0));
    CUDA_OK(cuMemcpy(device, device + SIZE, SIZE));

    /* Two rows in each of two layers, and nothing between them may be touched. */
    ASAN_POISON_MEMORY_REGION(host, ROOM);
    for (size_t row = 0; row < 5; row += row == 1 ? 2 : 1)
        ASAN_UNPOISON_MEMORY_REGION(host + row * 2 * ROW, ROW);
    for (size_t depth = 1; depth <= 2; depth++) {
        CUDA_MEMCPY3D copy = rows_from(host, 2, depth);
        CUDA_OK(cuMemcpy3D(&copy));
    }

    /* A pool may hand out the memory only after the capture. */
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_OK(cuMemcpyHtoDAsync(device, host, SIZE, stream));
    CUgraphExec graph = end_capture(stream);
    ASAN_UNPOISON_MEMORY_REGION(host, ROOM);
    CUDA_OK(cuGraphLaunch(graph, stream));
    CUDA_OK(cuStreamSynchronize(stream));
    free(host);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(heap_read),
                                                SCENARIO(large_heap_write),
                                                SCENARIO(stack_read),
                                                SCENARIO(freed_read),
                                                SCENARIO(both_sides_too_short),
                                                SCENARIO(one_row_too_many),
                                                SCENARIO(refused_by_the_driver),
                                                SCENARIO(correct)};
    use_device(0);
    device = allocate(ROOM);
    return RUN_SCENARIO(scenarios, argc, argv);
}
