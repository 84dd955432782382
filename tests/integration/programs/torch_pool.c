/* Tensors from the mock of PyTorch's allocator. Each scenario's first argument is the path of that library. */
#include "tests/integration/programs/program.h"
#include "tests/mocks/c10.h"

#include <dlfcn.h>
#include <string.h>

enum { WORDS = 100, BYTES = WORDS * 4 };

static const struct mock_torch *torch;
static CUfunction store;

static void import_torch(enum mock_allocator allocator)
{
    void *library = dlopen(scenario_argument(0), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library);
    torch = dlsym(library, "mock_torch");
    torch->choose(allocator);
    use_device(0);
    store = word_kernel("store_words");
}

static void fill(CUdeviceptr tensor, unsigned words, CUstream stream)
{
    LAUNCH(store, words, 1, stream, &tensor, &(int64_t){0}, &(uint32_t){7});
}

/* The second argument is an enum mock_allocator. */
static void overrun(void)
{
    import_torch((enum mock_allocator)scenario_number(1));
    CUdeviceptr tensor = torch->tensor(BYTES);
    torch->tensor(BYTES);
    fill(tensor, WORDS + 1, NULL);
    CUDA_OK(cuCtxSynchronize());
}

static void overrun_after_late_import(void)
{
    use_device(0);
    allocate(1);
    overrun();
}

static void overrun_by_unchecked_kernel(void)
{
    import_torch(MOCK_STOCK);
    CUdeviceptr tensor = torch->tensor(BYTES);
    store_word(unchecked_word_kernel("store_words"), NULL, tensor, WORDS, 7);
    torch->drop(tensor);
    fill(torch->tensor((size_t)4 * BYTES), 4 * WORDS, NULL);
    CUDA_OK(cuCtxSynchronize());
}

static void overrun_after_unchecked_kernel(void)
{
    import_torch(MOCK_STOCK);
    CUfunction unchecked = unchecked_word_kernel("store_words");
    for (int step = 1; step <= 12; step++) {
        CUdeviceptr tensor = torch->tensor(BYTES);
        store_word(unchecked, NULL, tensor, 0, 7);
        fill(tensor, WORDS + 1, NULL);
        if (step % 2)
            torch->drop(tensor);
        if (step % 4 == 0)
            CUDA_OK(cuCtxSynchronize());
    }
}

static void use_after_free(void)
{
    import_torch(MOCK_STOCK);
    CUdeviceptr tensor = torch->tensor(BYTES);
    torch->drop(tensor);
    fill(tensor, 1, NULL);
    CUDA_OK(cuCtxSynchronize());
}

static void reuse_behind_a_long_kernel(void)
{
    import_torch(MOCK_STOCK);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    torch->set_stream(stream);
    torch->drop(torch->tensor(1));
    hold_stream(stream);
    for (unsigned i = 0; i < 20; i++) {
        unsigned words = 1 + i * 7919 % 500;
        CUdeviceptr tensor = torch->tensor((size_t)4 * words);
        fill(tensor, words, stream);
        torch->drop(tensor);
    }
    release_stream(stream);
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(torch->bytes_profiled() == 0);
}

/* As with record_stream. */
static void free_while_another_stream_works(void)
{
    import_torch(MOCK_STOCK);
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr tensor = torch->tensor(BYTES), other = torch->tensor(BYTES);
    fill(other, WORDS, NULL);
    CUDA_OK(cuCtxSynchronize());
    hold_stream(side);
    fill(tensor, WORDS, side);
    torch->drop(tensor);
    fill(other, WORDS, NULL);
    CUDA_OK(cuStreamSynchronize(NULL));
    release_stream(side);
    CUDA_OK(cuCtxSynchronize());
}

static void first_use_on_another_stream(void)
{
    import_torch(MOCK_STOCK);
    CUstream owner = new_stream(CU_STREAM_NON_BLOCKING), side = new_stream(CU_STREAM_NON_BLOCKING);
    torch->set_stream(owner);
    CUdeviceptr tensor = torch->tensor(4);
    fill(tensor, 1, owner);
    torch->drop(tensor);
    CUDA_OK(cuCtxSynchronize());
    hold_stream(owner);
    fill(torch->tensor(BYTES), WORDS, side);
    CUDA_OK(cuStreamSynchronize(side));
    release_stream(owner);
    CUDA_OK(cuCtxSynchronize());
}

static void raw_block_after_exception(void)
{
    import_torch(MOCK_STOCK);
    CUdeviceptr tensor = torch->tensor(4);
    torch->drop(tensor);
    REQUIRE(torch->tensor((size_t)1 << 30) == 0);
    REQUIRE(torch->raw_alloc(BYTES) == tensor);
    fill(tensor, WORDS, NULL);
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(torch->bytes_profiled() == 512);
}

/* As in torch.compile's graphs: a replay uses memory that the pool has since lent to eager work and taken back. */
static void replay_over_eager_tensors(void)
{
    import_torch(MOCK_STOCK);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    torch->set_stream(stream);
    CUdeviceptr tensor = torch->tensor(4);
    fill(tensor, 1, stream);
    torch->drop(tensor);

    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    tensor = torch->tensor(BYTES);
    fill(tensor, WORDS, stream);
    torch->drop(tensor);
    CUgraphExec replay = end_capture(stream);
    for (int round = 0; round < 2; round++) {
        CUDA_OK(cuGraphLaunch(replay, stream));
        tensor = torch->tensor(4);
        fill(tensor, 1, stream);
        torch->drop(tensor);
    }
    CUDA_OK(cuCtxSynchronize());
}

static bool is_asked(const char *variant)
{
    return strcmp(scenario_argument(1), variant) == 0;
}

static CUstream start_on_own_stream(void)
{
    import_torch(MOCK_STOCK);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    torch->set_stream(stream);
    fill(torch->tensor(4), 1, stream);
    return stream;
}

/* The pool gives the small tensor's block to a larger one within the graph. */
static void reuse_within_graph(void)
{
    CUstream stream = start_on_own_stream();
    CUdeviceptr earlier = torch->tensor(BYTES);
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUdeviceptr small = torch->tensor(40);
    fill(small, 10 + is_asked("temporary"), stream);
    torch->drop(small);
    REQUIRE(torch->tensor(BYTES) == small);
    fill(small, WORDS, stream);
    fill(earlier, WORDS + is_asked("earlier"), stream);
    torch->drop(small);
    CUgraphExec replay = end_capture(stream);
    CUDA_OK(cuGraphLaunch(replay, stream));
    CUDA_OK(cuGraphLaunch(replay, stream));
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(small + BYTES - 4) == 7);
}

/* The kernel finds its tensor through memory, so no bounds come with its launch. */
static void load_pointer_within_graph(void)
{
    static const char ptx[] = ".version 7.8\n.target sm_75\n.address_size 64\n"
                              ".visible .entry store_through(.param .u64 slot, .param .u32 index)\n"
                              "{\n.reg .b64 %d<4>;\n.reg .b32 %r;\n"
                              "ld.param.u64 %d0, [slot];\nld.param.u32 %r, [index];\nld.global.u64 %d1, [%d0];\n"
                              "mul.wide.u32 %d2, %r, 4;\nadd.s64 %d3, %d1, %d2;\nst.global.u32 [%d3], %r;\nret;\n}\n";
    CUstream stream = start_on_own_stream();
    CUfunction store_through = load_kernel(ptx, "store_through");
    CUdeviceptr slot = allocate(sizeof slot);
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUdeviceptr tensor = torch->tensor(BYTES);
    LAUNCH(store_through, 1, 1, stream, &slot, &(uint32_t){WORDS - 1 + is_asked("past_end")});
    torch->drop(tensor);
    REQUIRE(torch->tensor(40) == tensor);
    fill(tensor, 10, stream);
    CUgraphExec replay = end_capture(stream);
    CUDA_OK(cuMemcpyHtoDAsync(slot, &tensor, sizeof tensor, stream));
    CUDA_OK(cuGraphLaunch(replay, stream));
    CUDA_OK(cuCtxSynchronize());
}

static CUgraph inside_parent(CUgraph child)
{
    CUgraph parent;
    CUDA_OK(cuGraphCreate(&parent, 0));
    CUDA_OK(cuGraphAddChildGraphNode(&(CUgraphNode){NULL}, parent, NULL, 0, child));
    CUDA_OK(cuGraphDestroy(child));
    return parent;
}

static void replay_after_drop(void)
{
    CUstream stream = start_on_own_stream();
    torch->use_private_pool(true);
    CUdeviceptr in_private_pool = torch->tensor(BYTES);
    torch->use_private_pool(false);
    CUdeviceptr scratch = torch->tensor(BYTES), buffer = allocate(BYTES);
    CUgraph graph;
    CUgraphExec replay;
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (is_asked("beside_temporary"))
        torch->tensor(4);
    fill(in_private_pool, WORDS, stream);
    LAUNCH(word_kernel("load_words"), 1, 1, stream, &scratch, &buffer, &(int64_t){0});
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    graph = is_asked("in_child") ? inside_parent(graph) : graph;
    CUDA_OK(cuGraphInstantiateWithFlags(&replay, graph, 0));
    CUDA_OK(cuGraphDestroy(graph));
    CUDA_OK(cuGraphLaunch(replay, stream));
    if (is_asked("buffer")) {
        CUDA_OK(cuMemFree(buffer));
    } else {
        CUdeviceptr dropped = is_asked("private") ? in_private_pool : scratch;
        torch->drop(dropped);
        REQUIRE(torch->tensor(BYTES) == dropped);
    }
    CUDA_OK(cuGraphLaunch(replay, stream));
    CUDA_OK(cuCtxSynchronize());
    CUDA_OK(cuGraphExecDestroy(replay));
}

/* A program reads a captured node, and gives it a larger tensor. */
static void change_captured_node(void)
{
    CUstream stream = start_on_own_stream();
    CUdeviceptr small = torch->tensor(4), large = torch->tensor(BYTES);
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec replay;
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    fill(small, 1, stream);
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    CUDA_OK(cuGraphInstantiateWithFlags(&replay, graph, 0));
    CUDA_OK(cuGraphGetNodes(graph, &node, &(size_t){1}));
    CUDA_OK(cuGraphKernelNodeGetParams(node, &kernel));
    REQUIRE(kernel.func == store && *(CUdeviceptr *)kernel.kernelParams[0] == small);
    kernel.kernelParams = (void *[]){&large, kernel.kernelParams[1], kernel.kernelParams[2]};
    kernel.gridDimX = WORDS;
    CUDA_OK(cuGraphExecKernelNodeSetParams(replay, node, &kernel));
    torch->drop(small);
    CUDA_OK(cuGraphLaunch(replay, stream));
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(large + BYTES - 4) == 7);
}

static void reuse_beside_side_stream(void)
{
    CUstream own = start_on_own_stream(), side = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr tensor = torch->tensor(BYTES);
    CUevent event;
    void *pinned;
    CUDA_OK(cuEventCreate(&event, 0));
    CUDA_OK(cuMemAllocHost(&pinned, BYTES));
    CUDA_OK(cuCtxSynchronize());
    hold_stream(side);
    if (is_asked("copy"))
        CUDA_OK(cuMemcpyDtoHAsync(pinned, tensor, BYTES, side));
    else
        fill(tensor, WORDS, side);
    CUDA_OK(cuEventRecord(event, side));
    torch->drop(tensor);
    if (is_asked("polled")) {
        release_stream(side);
        while (cuEventQuery(event) == CUDA_ERROR_NOT_READY)
            continue;
        hold_stream(side);
    }
    REQUIRE(torch->tensor(40) == tensor);
    if (is_asked("waits_late"))
        CUDA_OK(cuStreamWaitEvent(own, event, 0));
    fill(tensor, 10, own);
    release_stream(side);
    CUDA_OK(cuCtxSynchronize());
}

static void read_past_fence(void)
{
    import_torch(MOCK_STOCK);
    CUdeviceptr to = torch->tensor(4), from = torch->tensor(512);
    LAUNCH(unchecked_word_kernel("load_words"), 1, 1, NULL, &to, &from, &(int64_t){128});
    CUDA_RETURNS(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
}

static void fence_only_outside_private_pools(void)
{
    import_torch(MOCK_STOCK);
    CUdeviceptr fenced = torch->tensor(BYTES);
    REQUIRE(torch->bytes_profiled() == 0);
    torch->use_private_pool(true);
    torch->drop(fenced);
    torch->tensor(BYTES);
    long pooled = torch->bytes_profiled();
    torch->use_private_pool(false);
    torch->share(torch->tensor(BYTES));
    REQUIRE(pooled > 0 && torch->bytes_profiled() == pooled);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(overrun),
        SCENARIO(overrun_after_late_import),
        SCENARIO(overrun_by_unchecked_kernel),
        SCENARIO(overrun_after_unchecked_kernel),
        SCENARIO(use_after_free),
        SCENARIO(reuse_behind_a_long_kernel),
        SCENARIO(free_while_another_stream_works),
        SCENARIO(first_use_on_another_stream),
        SCENARIO(raw_block_after_exception),
        SCENARIO(replay_over_eager_tensors),
        SCENARIO(reuse_within_graph),
        SCENARIO(load_pointer_within_graph),
        SCENARIO(replay_after_drop),
        SCENARIO(change_captured_node),
        SCENARIO(reuse_beside_side_stream),
        SCENARIO(read_past_fence),
        SCENARIO(fence_only_outside_private_pools),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
