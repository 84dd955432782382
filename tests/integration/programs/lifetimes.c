/* Checked kernels, with the streams, graphs and frees that decide what they may touch. */
#include "tests/integration/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static CUfunction store;

static void start(void)
{
    use_device(0);
    store = word_kernel("store_words");
}

static bool argument_is(int index, const char *text)
{
    return !strcmp(scenario_argument(index), text);
}

/* SIZE INDEX ROUNDS */
static void write_word(void)
{
    start();
    CUdeviceptr buffer = allocate(scenario_number(0));
    for (uint64_t round = 0; round < scenario_number(2); round++) {
        store_word(store, NULL, buffer, strtoll(scenario_argument(1), NULL, 10), 7);
        CUDA_OK(cuCtxSynchronize());
    }
}

/* ROUNDS: of a checked kernel and a wait. The host then damages a guard, and a last round follows. */
static void damage_after_many_waits(void)
{
    start();
    CUDA_OK(cuMemFree(allocate(1 << 20)));
    CUdeviceptr buffer = allocate(100);
    for (uint64_t round = 0; round < scenario_number(0); round++) {
        store_word(store, NULL, buffer, 0, 7);
        CUDA_OK(cuCtxSynchronize());
    }
    printf("%d launches\n", (int)standin_launches());
    (void)fflush(stdout);
    *(volatile char *)(buffer + 100) = 1;
    store_word(store, NULL, buffer, 0, 7);
    CUDA_OK(cuCtxSynchronize());
    CUDA_OK(cuCtxSynchronize());
    end_without_last_sweep();
}

/* OFFSET: of the root in its own buffer. */
static void jump_into_neighbour(void)
{
    start();
    CUdeviceptr root = allocate(4096) + scenario_number(0), neighbour = allocate(4096);
    store_word(store, NULL, root, (int64_t)(neighbour - root) / 4 + 8, 7);
    CUDA_OK(cuCtxSynchronize());
}

static void never_wait(void)
{
    start();
    store_word(store, NULL, allocate(100), 25, 7);
    sleep(1);
    end_without_last_sweep();
}

/* ADDRESS */
static void write_wild(void)
{
    start();
    store_word(store, NULL, scenario_number(0), 0, 7);
    CUDA_OK(cuCtxSynchronize());
}

/* SIZE HOW */
static void use_after_free(void)
{
    start();
    CUdeviceptr buffer = allocate(scenario_number(0));
    store_word(store, NULL, buffer, 0, 7);
    CUDA_OK(argument_is(1, "ordered") ? cuMemFreeAsync(buffer, NULL) : cuMemFree(buffer));
    store_word(store, NULL, buffer, 1, 7);
    CUDA_OK(cuCtxSynchronize());
}

/* ORDER: what orders the free on one stream after the use on another. */
static void free_on_other_stream(void)
{
    start();
    unsigned flags = argument_is(0, "legacy") ? 0 : CU_STREAM_NON_BLOCKING;
    CUstream owner = flags ? new_stream(flags) : NULL, user = new_stream(flags), relay = new_stream(flags);
    CUdeviceptr buffer;
    CUevent used, relayed;
    CUDA_OK(cuEventCreate(&used, 0));
    CUDA_OK(cuEventCreate(&relayed, 0));
    CUDA_OK(cuMemAllocAsync(&buffer, 1024, owner));
    CUDA_OK(cuStreamSynchronize(owner));
    if (argument_is(0, "stale-event"))
        CUDA_OK(cuEventRecord(used, user));
    store_word(store, user, buffer, 0, 7);
    if (!argument_is(0, "stale-event"))
        CUDA_OK(cuEventRecord(used, user));
    if (argument_is(0, "event") || argument_is(0, "stale-event"))
        CUDA_OK(cuStreamWaitEvent(owner, used, 0));
    if (argument_is(0, "relay")) {
        CUDA_OK(cuStreamWaitEvent(relay, used, 0));
        CUDA_OK(cuEventRecord(relayed, relay));
        CUDA_OK(cuStreamWaitEvent(owner, relayed, 0));
    }
    if (argument_is(0, "host"))
        CUDA_OK(cuEventSynchronize(used));
    while (argument_is(0, "query") && cuStreamQuery(user) == CUDA_ERROR_NOT_READY)
        usleep(100);
    CUDA_OK(cuMemFreeAsync(buffer, owner));
    CUDA_OK(cuCtxSynchronize());
}

/* Memory that the pool hands out again, at other sizes, while the kernels of its earlier owners are still queued. */
static void reuse_in_stream_order(void)
{
    start();
    CUstream streams[] = {new_stream(CU_STREAM_NON_BLOCKING), new_stream(CU_STREAM_NON_BLOCKING)};
    for (size_t round = 0; round < 60; round++) {
        CUstream stream = streams[round % 3 == 0];
        size_t words = 1 + round * 7919 % 3000;
        CUdeviceptr buffer;
        CUDA_OK(cuMemAllocAsync(&buffer, 4 * words, stream));
        store_word(store, stream, buffer, (int64_t)words - 1, 7);
        CUDA_OK(cuMemFreeAsync(buffer, stream));
    }
    CUDA_OK(cuCtxSynchronize());
}

/* One stream is stuck until the host has finished with another. Any hidden wait hangs. */
static void work_beside_held_stream(void)
{
    start();
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), working = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr early = allocate(4), ordered;
    hold_stream(held);
    store_word(store, held, early, 0, 1);
    CUDA_OK(cuMemAllocAsync(&ordered, 64, held));
    CUdeviceptr late = allocate(4);
    store_word(store, working, late, 0, 2);
    CUDA_OK(cuStreamSynchronize(working));
    CUDA_RETURNS(CUDA_ERROR_NOT_READY, cuStreamQuery(held));
    release_stream(held);
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(early) == 1 && read_word(late) == 2);
}

/* WORK: a kernel or a fill. */
static void replay_after_free(void)
{
    start();
    CUstream stream = new_stream(0);
    CUdeviceptr buffer = allocate(256);
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (argument_is(0, "kernel"))
        store_word(store, stream, buffer, 0, 7);
    else
        CUDA_OK(cuMemsetD32Async(buffer, 7, 64, stream));
    CUgraphExec executable = end_capture(stream);
    CUDA_OK(cuGraphLaunch(executable, stream));
    CUDA_OK(cuMemFree(buffer));
    CUDA_OK(cuGraphLaunch(executable, stream));
    CUDA_OK(cuStreamSynchronize(stream));
}

/* HOW: "direct" or "graph". ORDER: "nothing", or "event". */
static void free_after_fill_on_other_stream(void)
{
    start();
    CUstream owner = new_stream(CU_STREAM_NON_BLOCKING), user = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer;
    CUevent filled;
    CUDA_OK(cuEventCreate(&filled, 0));
    CUDA_OK(cuMemAllocAsync(&buffer, 1024, owner));
    CUDA_OK(cuStreamSynchronize(owner));
    if (argument_is(0, "graph"))
        CUDA_OK(cuStreamBeginCapture(user, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_OK(cuMemsetD32Async(buffer, 7, 256, user));
    if (argument_is(0, "graph"))
        CUDA_OK(cuGraphLaunch(end_capture(user), user));
    CUDA_OK(cuEventRecord(filled, user));
    if (argument_is(1, "event"))
        CUDA_OK(cuStreamWaitEvent(owner, filled, 0));
    CUDA_OK(cuMemFreeAsync(buffer, owner));
    CUDA_OK(cuCtxSynchronize());
}

/* cuda.h gives this name to its successor. */
CUresult first_stream_write(CUstream, CUdeviceptr, cuuint32_t, unsigned) __asm__("cuStreamWriteValue32");

/* HOW: "direct" or "graph". SIGNAL: what sets the flag in host memory, from which the host learns that it may free. */
static void free_after_polling(void)
{
    start();
    CUstream owner = new_stream(CU_STREAM_NON_BLOCKING), user = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer;
    void *flag;
    CUDA_OK(cuMemAllocHost(&flag, 4));
    *(uint32_t *)flag = 0;
    CUDA_OK(cuMemAllocAsync(&buffer, 1024, owner));
    CUDA_OK(cuStreamSynchronize(owner));
    store_word(store, user, buffer, 0, 7);
    if (argument_is(0, "graph"))
        CUDA_OK(cuStreamBeginCapture(user, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (argument_is(1, "copy"))
        CUDA_OK(cuMemcpyDtoHAsync(flag, buffer, 4, user));
    else if (argument_is(1, "fill"))
        CUDA_OK(cuMemsetD32Async((uintptr_t)flag, 7, 1, user));
    else
        CUDA_OK((argument_is(1, "write") ? cuStreamWriteValue32 : first_stream_write)(user, (uintptr_t)flag, 7, 0));
    if (argument_is(0, "graph"))
        CUDA_OK(cuGraphLaunch(end_capture(user), user));
    while (*(volatile uint32_t *)flag != 7)
        usleep(100);
    CUDA_OK(cuMemFreeAsync(buffer, owner));
    CUDA_OK(cuCtxSynchronize());
}

/* INDEX */
static void graph_allocation(void)
{
    start();
    CUstream stream = new_stream(0);
    CUdeviceptr scratch;
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_OK(cuMemAllocAsync(&scratch, 100, stream));
    store_word(store, stream, scratch, (int64_t)scenario_number(0), 7);
    CUDA_OK(cuMemFreeAsync(scratch, stream));
    CUgraphExec executable = end_capture(stream);
    for (int round = 0; round < 3; round++)
        CUDA_OK(cuGraphLaunch(executable, stream));
    CUDA_OK(cuStreamSynchronize(stream));
}

/* Between launches the graph's allocation is freed, and may still be named in new work for the graph. */
static void describe_work_between_launches(void)
{
    start();
    CUcontext context;
    CUgraph graph;
    CUgraphNode allocating, filling, freeing;
    CUgraphExec executable;
    CUDA_MEM_ALLOC_NODE_PARAMS scratch = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
        .bytesize = 100};
    CUDA_OK(cuCtxGetCurrent(&context));
    CUDA_OK(cuGraphCreate(&graph, 0));
    CUDA_OK(cuGraphAddMemAllocNode(&allocating, graph, NULL, 0, &scratch));
    CUDA_MEMSET_NODE_PARAMS fill = {.dst = scratch.dptr, .elementSize = 4, .width = 25, .height = 1};
    CUDA_OK(cuGraphAddMemsetNode(&filling, graph, &allocating, 1, &fill, context));
    CUDA_OK(cuGraphAddMemFreeNode(&freeing, graph, &filling, 1, scratch.dptr));
    CUDA_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    for (fill.value = 0; fill.value < 2; fill.value++) {
        CUDA_OK(cuGraphExecMemsetNodeSetParams(executable, filling, &fill, context));
        CUDA_OK(cuGraphLaunch(executable, NULL));
    }
    CUDA_OK(cuCtxSynchronize());
}

/* PAGE: written from the start of a reserved range of which only pages 0 and 2 are mapped. */
static void write_sparse_range(void)
{
    start();
    const size_t page = (size_t)2 << 20;
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr range;
    CUDA_OK(cuMemAddressReserve(&range, 3 * page, 0, 0, 0));
    for (size_t offset = 0; offset < 3 * page; offset += 2 * page) {
        CUmemGenericAllocationHandle memory;
        CUDA_OK(cuMemCreate(&memory, page, &kind, 0));
        CUDA_OK(cuMemMap(range + offset, page, 0, memory, 0));
        CUDA_OK(cuMemSetAccess(range + offset, page, &access, 1));
    }
    store_word(store, NULL, range, (int64_t)(scenario_number(0) * page / 4), 7);
    CUDA_OK(cuCtxSynchronize());
}

static void use_graph_allocation_after_wait(void)
{
    start();
    CUstream owner = new_stream(CU_STREAM_NON_BLOCKING), user = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer;
    CUDA_OK(cuStreamBeginCapture(owner, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_OK(cuMemAllocAsync(&buffer, 100, owner));
    store_word(store, owner, buffer, 0, 7);
    CUDA_OK(cuGraphLaunch(end_capture(owner), owner));
    CUDA_OK(cuCtxSynchronize());
    CUDA_OK(cuMemFreeAsync(buffer, owner));
    CUDA_OK(cuCtxSynchronize());
    hold_stream(owner);
    store_word(store, user, buffer, 0, 7);
    CUDA_OK(cuStreamSynchronize(user));
    release_stream(owner);
}

static const struct scenario scenarios[] = {
    SCENARIO(write_word),
    SCENARIO(damage_after_many_waits),
    SCENARIO(jump_into_neighbour),
    SCENARIO(never_wait),
    SCENARIO(write_wild),
    SCENARIO(use_after_free),
    SCENARIO(free_on_other_stream),
    SCENARIO(reuse_in_stream_order),
    SCENARIO(work_beside_held_stream),
    SCENARIO(replay_after_free),
    SCENARIO(free_after_fill_on_other_stream),
    SCENARIO(free_after_polling),
    SCENARIO(graph_allocation),
    SCENARIO(describe_work_between_launches),
    SCENARIO(write_sparse_range),
    SCENARIO(use_graph_allocation_after_wait),
};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
