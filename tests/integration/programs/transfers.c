/* Every form of copy and fill, EXCESS bytes past a buffer of 1,024. Each prints the driver's answer. */
#include "tests/integration/programs/program.h"

#include <stdio.h>
#include <string.h>

#define SIZE 1024U
#define ROW 256U

static CUcontext context;
static CUdeviceptr small, large;
static char host[4 * SIZE];
static size_t length;

static CUDA_MEMCPY3D box(void)
{
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = large,
                           .srcPitch = ROW,
                           .srcHeight = 2,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = small + (length - SIZE),
                           .dstPitch = ROW,
                           .dstHeight = 2,
                           .WidthInBytes = ROW,
                           .Height = 2,
                           .Depth = 2};
}

static CUDA_MEMCPY2D rectangle(void)
{
    return (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = host,
                           .srcPitch = ROW,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = small + (length - SIZE),
                           .dstPitch = ROW,
                           .WidthInBytes = ROW,
                           .Height = SIZE / ROW};
}

static CUresult add_node(bool fills)
{
    CUgraph graph;
    CUgraphNode node;
    CUDA_MEMCPY3D copy = box();
    CUDA_MEMSET_NODE_PARAMS fill = {.dst = small, .elementSize = 4, .width = length / 4, .height = 1};
    CUDA_OK(cuGraphCreate(&graph, 0));
    return fills ? cuGraphAddMemsetNode(&node, graph, NULL, 0, &fill, context)
                 : cuGraphAddMemcpyNode(&node, graph, NULL, 0, &copy, context);
}

static CUresult copy_batch(void)
{
#if CUDA_VERSION >= 13000
    CUdeviceptr to[] = {large + SIZE * 2ULL, small}, from[] = {large, large};
    size_t sizes[] = {4, length}, first = 0;
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    return cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, new_stream(0));
#else
    return cuMemcpyAsync(small, large, length, new_stream(0));
#endif
}

#define FORM(name, call)     \
    if (!strcmp(form, name)) \
    return call

static CUresult transfer(const char *form)
{
    CUDA_MEMCPY2D flat = rectangle();
    CUDA_MEMCPY3D deep = box();
    FORM("cuMemcpy", cuMemcpy(small, large, length));
    FORM("cuMemcpyAsync", cuMemcpyAsync(small, large, length, NULL));
    FORM("cuMemcpyHtoD", cuMemcpyHtoD(small, host, length));
    FORM("cuMemcpyHtoDAsync", cuMemcpyHtoDAsync(small, host, length, NULL));
    FORM("cuMemcpyDtoH", cuMemcpyDtoH(host, small, length));
    FORM("cuMemcpyDtoHAsync", cuMemcpyDtoHAsync(host, small, length, NULL));
    FORM("cuMemcpyDtoD", cuMemcpyDtoD(small, large, length));
    FORM("cuMemcpyPeer", cuMemcpyPeer(small, context, large, context, length));
    FORM("cuMemcpyPeerAsync", cuMemcpyPeerAsync(small, context, large, context, length, NULL));
    FORM("cuMemcpy2D", cuMemcpy2D(&flat));
    FORM("cuMemcpy2DAsync", cuMemcpy2DAsync(&flat, NULL));
    FORM("cuMemcpy2DUnaligned", cuMemcpy2DUnaligned(&flat));
    FORM("cuMemcpy3D", cuMemcpy3D(&deep));
    FORM("cuMemcpy3DAsync", cuMemcpy3DAsync(&deep, NULL));
    FORM("cuMemcpyBatchAsync", copy_batch());
    FORM("cuMemsetD8", cuMemsetD8(small, 1, length));
    FORM("cuMemsetD16Async", cuMemsetD16Async(small, 1, length / 2, NULL));
    FORM("cuMemsetD32", cuMemsetD32(small, 1, length / 4));
    FORM("cuMemsetD2D8", cuMemsetD2D8(small + (length - SIZE), ROW, 1, ROW, SIZE / ROW));
    FORM("cuMemsetD2D32Async", cuMemsetD2D32Async(small + (length - SIZE), ROW, 1, ROW / 4, SIZE / ROW, NULL));
    FORM("cuGraphAddMemcpyNode", add_node(false));
    FORM("cuGraphAddMemsetNode", add_node(true));
    wrong_result(form, __FILE__, __LINE__);
}

static void run(void)
{
    large = allocate(sizeof host);
    length = SIZE + scenario_number(1);
    printf("%d\n", transfer(scenario_argument(0)));
    CUDA_OK(cuCtxSynchronize());
}

/* Each takes FORM EXCESS. */

static void live(void)
{
    context = use_device(0);
    small = allocate(SIZE);
    run();
}

static void freed(void)
{
    context = use_device(0);
    allocate(SIZE);
    CUdeviceptr spare = allocate(sizeof host);
    small = allocate(SIZE);
    CUDA_OK(cuMemFree(small));
    CUDA_OK(cuMemFree(spare));
    run();
}

static void ordered(void)
{
    context = use_device(0);
    CUDA_OK(cuMemAllocAsync(&small, SIZE, NULL));
    run();
}

static const struct scenario scenarios[] = {SCENARIO(live), SCENARIO(freed), SCENARIO(ordered)};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
