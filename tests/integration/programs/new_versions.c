/* new_versions SCENARIO FLAGS [SIZE]: calls functions from after CUDA 13.0, looked up with FLAGS as a runtime would. */
#include "shim/hooks/new_abis.h"
#include "tests/integration/programs/program.h"

#include <stdio.h>

#define WORDS 5
#define SIZE (WORDS * sizeof(uint32_t))
#define NEWEST_VERSION 13090
#define FUNCTION(name, version) ((PFN_##name##_v##version)look_up(#name, version))

static void *look_up(const char *name, int version)
{
    void *function = NULL;
    CUDA_OK(cuGetProcAddress(name, &function, version, scenario_number(0), NULL));
    REQUIRE(function);
    return function;
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void host_function(void)
{
    int calls = 0;
    use_device(0);
    CUDA_OK(((PFN_cuLaunchHostFunc_v10000)look_up("cuLaunchHostFunc", 13000))(NULL, count_call, &calls));
    CUDA_OK(FUNCTION(cuLaunchHostFunc, 13010)(NULL, count_call, &calls, STANDIN_LAST_ARGUMENT));
    PFN_cuLaunchHostFunc_v13010 newest = (PFN_cuLaunchHostFunc_v13010)look_up("cuLaunchHostFunc", NEWEST_VERSION);
    CUDA_OK(newest(NULL, count_call, &calls, STANDIN_LAST_ARGUMENT));
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(calls == 3);
}

static void unknown_version(void)
{
    use_device(0);
    for (int round = 0; round < 2; round++) {
        CUresult (*wait)(CUstream, unsigned) = look_up("cuStreamSynchronize", NEWEST_VERSION);
        CUDA_OK(wait(NULL, STANDIN_LAST_ARGUMENT));
    }
    CUDA_OK(FUNCTION(cuStreamSynchronize, 2000)(NULL));
}

static void recapture(void)
{
    CUgraph graph;
    use_device(0);
    CUfunction kernel = word_kernel("store_words");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr words = allocate(SIZE);
    CUDA_OK(cuGraphCreate(&graph, 0));
    CUDA_OK(FUNCTION(cuStreamBeginRecaptureToGraph, 13030)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, NULL, NULL));
    store_word(kernel, stream, words, (int64_t)(scenario_number(1) / sizeof(uint32_t)) - 1, 1);
    CUDA_OK(cuGraphLaunch(end_capture(stream), stream));
    CUDA_OK(cuStreamSynchronize(stream));
}

static void capture_for_graphics(void)
{
    use_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUDA_OK(FUNCTION(cuStreamBeginCaptureToCig, 13010)(stream, (void *)STANDIN_LAST_ARGUMENT));
    CUDA_OK(FUNCTION(cuStreamEndCaptureToCig, 13010)(stream));
}

#if CUDA_VERSION >= 12080
/* Writes SIZE bytes to a buffer of twenty in each way, and prints the results. */
static void transfers(void)
{
    CUgraph graph;
    CUgraphNode node = NULL;
    size_t size = scenario_number(1);
    use_device(0);
    CUdeviceptr to = allocate(SIZE), from = allocate(size);
    printf("%d", FUNCTION(cuMemcpyWithAttributesAsync, 13020)(to, from, size, NULL, NULL));

    CUDA_MEMCPY3D_BATCH_OP box = {.src = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = from},
                                  .dst = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = to},
                                  .extent = {size / 2, 2, 1}};
    printf("%d", FUNCTION(cuMemcpy3DWithAttributesAsync, 13020)(&box, 0, NULL));

    /* The first is between endpoints, whose numbers must not be taken for addresses. */
    CUfabricCpyOperand endpoint = {.type = CU_FABRIC_COPY_OPERAND_TYPE_POINTER + 1, .op.ptr.ptr = to};
    CUfabricCpyOperand pointer = {.type = CU_FABRIC_COPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = to};
    CUDA_FABRIC_COPY_BATCH_OP copies[] = {{endpoint, endpoint, 2 * SIZE, 0}, {endpoint, pointer, size, 0}};
    printf("%d", FUNCTION(cuFabricCpyBatchAsync, 13050)(CG_COUNT(copies), copies, 0, NULL));

    CUgraphNodeParams fill = {.type = CU_GRAPH_NODE_TYPE_MEMSET,
                              .memset = {.dst = to, .elementSize = 1, .width = size, .height = 1}};
    CUDA_OK(cuGraphCreate(&graph, 0));
    printf("%d", FUNCTION(cuGraphAddNode, 13040)(&node, graph, NULL, NULL, 0, &fill));
    printf("%d", FUNCTION(cuGraphNodeSetParams, 13040)(node, &fill));
}
#endif

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(host_function),
        SCENARIO(unknown_version),
        SCENARIO(recapture),
        SCENARIO(capture_for_graphics),
#if CUDA_VERSION >= 12080
        SCENARIO(transfers),
#endif
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
