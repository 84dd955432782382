/* Ways in which a program could notice that its kernel has a twin. */
#include "tests/integration/programs/program.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#pragma weak standin_calls

#define PIECE_SIZE 512U

static const char *const names[] = {"store_words", "load_words"};

static void require_own_name(const char *name)
{
    REQUIRE(strcmp(name, names[0]) == 0 || strcmp(name, names[1]) == 0);
}

static void list_kernels(void)
{
    use_device(0);
    CUmodule module;
    CUlibrary library;
    CUfunction functions[4] = {0};
    CUkernel kernels[4] = {0};
    unsigned count;
    const char *name;
    CUDA_OK(cuModuleLoadData(&module, word_kernels));
    CUDA_OK(cuLibraryLoadData(&library, word_kernels, NULL, NULL, 0, NULL, NULL, 0));
    CUDA_OK(cuModuleGetFunctionCount(&count, module));
    REQUIRE(count == CG_COUNT(names));
    CUDA_OK(cuLibraryGetKernelCount(&count, library));
    REQUIRE(count == CG_COUNT(names));
    CUDA_OK(cuModuleEnumerateFunctions(functions, count, module));
    CUDA_OK(cuLibraryEnumerateKernels(kernels, count, library));
    REQUIRE(!functions[count] && !kernels[count]);
    CUdeviceptr word = allocate(4);
    for (unsigned i = 0; i < count; i++) {
        CUDA_OK(cuFuncGetName(&name, functions[i]));
        require_own_name(name);
        CUDA_OK(cuFuncLoad(functions[i]));
        CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuFuncGetParamInfo(functions[i], 3, &(size_t){0}, &(size_t){0}));
        if (strcmp(name, names[0]) == 0)
            store_word(functions[i], NULL, word, 0, 1);
        CUDA_OK(cuKernelGetName(&name, kernels[i]));
        require_own_name(name);
        if (strcmp(name, names[0]) == 0)
            store_word((CUfunction)kernels[i], NULL, word, 0, 1);
    }
    REQUIRE(read_word(word) == 1);
}

static void ask_for_much_shared_memory(void)
{
    enum { SHARED = 60000 };
    use_device(0);
    CUfunction store = word_kernel("store_words");
    CUdeviceptr word = allocate(4);
    void *parameters[] = {&word, &(int64_t){0}, &(uint32_t){5}};
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, SHARED, NULL, parameters, NULL));
    CUDA_OK(cuFuncSetAttribute(store, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, SHARED));
    CUDA_OK(cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, SHARED, NULL, parameters, NULL));
    REQUIRE(read_word(word) == 5);
}

/* The argument is the index to write, in a buffer of two words. */
static void launch_with_buffer(void)
{
    use_device(0);
    struct {
        CUdeviceptr to;
        int64_t first;
        uint32_t value;
    } packed = {allocate(8), (int64_t)scenario_number(0), 5};
    for (size_t size = 20; size <= sizeof packed; size += 4) {
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                         CU_LAUNCH_PARAM_END};
        packed.value++;
        CUresult result = cuLaunchKernel(word_kernel("store_words"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra);
        REQUIRE(result == CUDA_SUCCESS ? packed.first > 1 || read_word(packed.to + 4) == packed.value : size > 20);
    }
    CUDA_OK(cuCtxSynchronize());
}

/* The same argument. dlvsym finds the C library's own dlsym, which knows nothing of hooks. */
static void launch_past_the_hooks(void)
{
    use_device(0);
    void *(*find)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");
    REQUIRE(find);
    __typeof__(cuLaunchKernel) *launch = find(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    CUfunction store = word_kernel("store_words");
    CUdeviceptr words = allocate(8);
    store_word(store, NULL, words, 0, 1);
    void *parameters[] = {&words, &(int64_t){(int64_t)scenario_number(0)}, &(uint32_t){5}, (void *)1, (void *)1};
    CUDA_OK(launch(store, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(scenario_number(0) > 1 || read_word(words + 4) == 5);
}

static CUgraphExec capture_store(CUstream stream, CUdeviceptr words, int64_t index)
{
    CUfunction store = word_kernel("store_words");
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    store_word(store, stream, words, index, 7);
    return end_capture(stream);
}

static void replay(CUgraphExec graph, CUstream stream)
{
    CUDA_OK(cuGraphLaunch(graph, stream));
    CUDA_OK(cuCtxSynchronize());
}

static void add_piece(CUdeviceptr address, size_t padding)
{
    int (*add)(const void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "cudaguard_register_piece");
    REQUIRE(add && add((void *)address, PIECE_SIZE, padding) == 0);
}

static void release_piece(CUdeviceptr address)
{
    int (*release)(const void *) = dlsym(RTLD_DEFAULT, "cudaguard_release_piece");
    REQUIRE(release && release((void *)address) == 0);
}

static void capture_end_pointer(void)
{
    use_device(0);
    CUdeviceptr arena = allocate(4096);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    add_piece(arena, 0);
    add_piece(arena + PIECE_SIZE, 0);
    replay(capture_store(stream, arena + PIECE_SIZE, -1), stream);
}

static void lay_out_arena_again(void)
{
    use_device(0);
    CUdeviceptr arena = allocate(4096);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    add_piece(arena, 0);
    CUgraphExec graph = capture_store(stream, arena, 1);
    release_piece(arena);
    add_piece(arena, 0);
    replay(graph, stream);
}

static void map_again(void)
{
    use_device(0);
    size_t size = 2U << 20;
    CUdeviceptr range;
    CUmemGenericAllocationHandle pages;
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraphExec graph = NULL;
    CUDA_OK(cuMemAddressReserve(&range, size, 0, 0, 0));
    CUDA_OK(cuMemCreate(&pages, size, &kind, 0));
    for (int round = 0; round < 2; round++) {
        CUDA_OK(cuMemMap(range, size, 0, pages, 0));
        CUDA_OK(cuMemSetAccess(range, size, &access, 1));
        if (!graph) {
            add_piece(range, 64);
            graph = capture_store(stream, range, 1);
        }
        replay(graph, stream);
        CUDA_OK(cuMemUnmap(range, size));
    }
}

static void edit_node_in_place(void)
{
    use_device(0);
    CUfunction store = word_kernel("store_words");
    CUdeviceptr arena = allocate(4096);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS launch;
    add_piece(arena, 64);
    add_piece(arena + 1024, 64);
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    store_word(store, stream, arena, 1, 7);
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    CUDA_OK(cuGraphGetNodes(graph, &node, &(size_t){1}));
    CUDA_OK(cuGraphKernelNodeGetParams(node, &launch));
    *(CUdeviceptr *)launch.kernelParams[0] = arena + 1024;
    CUDA_OK(cuGraphInstantiate(&executable, graph, 0));
    release_piece(arena);
    replay(executable, stream);
}

static CUgraph capture_load(CUstream stream, CUdeviceptr out, CUdeviceptr in)
{
    CUfunction load = word_kernel("load_words");
    CUgraph graph;
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    LAUNCH(load, 1, 1, stream, &out, &in, &(int64_t){0});
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    return graph;
}

/* With the argument 1, the launch is also given a piece, so that the graph keeps the bounds of both. */
static void allocate_again(void)
{
    use_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr out = allocate(4096), first = allocate(4096);
    if (scenario_number(0))
        add_piece(out, 64);
    CUgraphExec executable;
    CUDA_OK(cuGraphInstantiate(&executable, capture_load(stream, out, first), 0));
    replay(executable, stream);
    CUDA_OK(cuMemFree(first));
    REQUIRE(allocate(4096) == first);
    replay(executable, stream);
}

static void free_under_child_graph(void)
{
    use_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr out = allocate(4), in = allocate(4096);
    CUgraph child = capture_load(stream, out, in), parent;
    CUgraphExec executable;
    CUDA_OK(cuGraphCreate(&parent, 0));
    CUDA_OK(cuGraphAddChildGraphNode(&(CUgraphNode){0}, parent, NULL, 0, child));
    CUDA_OK(cuGraphInstantiate(&executable, parent, 0));
    CUDA_OK(cuMemFree(in));
    replay(executable, stream);
}

static void add_piece_after_capture(void)
{
    use_device(0);
    CUdeviceptr arena = allocate(4096);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraphExec graph = capture_store(stream, arena, PIECE_SIZE / sizeof(uint32_t));
    add_piece(arena, 64);
    replay(graph, stream);
}

/* The first argument says what happens to the graph between two replays, and the second whether its input is freed. */
static void change_between_replays(void)
{
    use_device(0);
    const char *change = scenario_argument(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr out = allocate(4), in = allocate(4);
    CUgraph source = capture_load(stream, out, in);
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS launch;
    CUDA_OK(cuGraphGetNodes(source, &node, &(size_t){1}));
    CUgraphExec executable;
    CUDA_OK(cuGraphInstantiate(&executable, source, 0));
    replay(executable, stream);
    if (!strcmp(change, "update") || !strcmp(change, "set"))
        in = allocate(4);
    if (!strcmp(change, "update")) {
        CUDA_OK(cuGraphExecUpdate(executable, capture_load(stream, out, in), &(CUgraphExecUpdateResultInfo){0}));
    } else if (!strcmp(change, "set")) {
        CUDA_OK(cuGraphKernelNodeGetParams(node, &launch));
        launch.kernelParams = (void *[]){&out, &in, &(int64_t){0}};
        CUDA_OK(cuGraphExecKernelNodeSetParams(executable, node, &launch));
    } else if (!strcmp(change, "destroy_node")) {
        CUDA_OK(cuGraphDestroyNode(node));
    }
    CUDA_OK(cuGraphDestroy(source));
    CUDA_OK(cuMemsetD32Async(in, 5, 1, stream));
    replay(executable, stream);
    REQUIRE(read_word(out) == 5);
    if (scenario_number(1))
        CUDA_OK(cuMemFree(in));
    replay(executable, stream);
    CUDA_OK(cuGraphExecDestroy(executable));
}

/* The executable is made from a graph that a node owns, and outlives it. */
static void outlive_embedded_graph(void)
{
    use_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr out = allocate(4), in = allocate(4);
    CUgraph parent, child;
    CUgraphNode node;
    CUgraphExec executable;
    CUDA_OK(cuGraphCreate(&parent, 0));
    CUDA_OK(cuGraphAddChildGraphNode(&node, parent, NULL, 0, capture_load(stream, out, in)));
    CUDA_OK(cuGraphChildGraphNodeGetGraph(node, &child));
    CUDA_OK(cuGraphInstantiate(&executable, child, 0));
    CUDA_OK(cuGraphDestroy(parent));
    CUDA_OK(cuMemFree(in));
    replay(executable, stream);
}

/* Prints how often a node was changed: once to lend it a twin, and once more to take that back. */
static void count_node_changes(void)
{
    use_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr arena = allocate(4096);
    CUgraphExec graph = capture_store(stream, arena, 0);
    for (int step = 0; step < 4; step++) {
        if (step == 2)
            add_piece(arena, 64);
        CUDA_OK(cuMemFree(allocate(4)));
        replay(graph, stream);
        printf("%d ", (int)standin_calls("cuGraphExecKernelNodeSetParams"));
    }
}

static void release(void *is_released)
{
    *(_Atomic bool *)is_released = true;
}

/* An update releases the user objects of the graph that it replaces. The stand-in driver has none. */
static void release_user_object(void)
{
    use_device(0);
    __typeof__(cuUserObjectCreate) *create = dlsym(RTLD_DEFAULT, "cuUserObjectCreate");
    __typeof__(cuGraphRetainUserObject) *retain = dlsym(RTLD_DEFAULT, "cuGraphRetainUserObject");
    static _Atomic bool is_released;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr out = allocate(4), in = allocate(4);
    CUgraph source = capture_load(stream, out, in);
    CUuserObject object;
    CUgraphExec executable;
    CUDA_OK(create(&object, (void *)&is_released, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    CUDA_OK(retain(source, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    CUDA_OK(cuGraphInstantiate(&executable, source, 0));
    CUDA_OK(cuGraphDestroy(source));
    if (scenario_number(0))
        CUDA_OK(cuGraphExecUpdate(executable, capture_load(stream, out, in), &(CUgraphExecUpdateResultInfo){0}));
    else
        CUDA_OK(cuGraphExecDestroy(executable));
    for (int wait = 0; wait < 100 && !is_released; wait++)
        usleep(10000);
    printf("%d\n", is_released);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(list_kernels),
                                                SCENARIO(ask_for_much_shared_memory),
                                                SCENARIO(launch_with_buffer),
                                                SCENARIO(launch_past_the_hooks),
                                                SCENARIO(capture_end_pointer),
                                                SCENARIO(lay_out_arena_again),
                                                SCENARIO(map_again),
                                                SCENARIO(edit_node_in_place),
                                                SCENARIO(allocate_again),
                                                SCENARIO(free_under_child_graph),
                                                SCENARIO(add_piece_after_capture),
                                                SCENARIO(change_between_replays),
                                                SCENARIO(count_node_changes),
                                                SCENARIO(outlive_embedded_graph),
                                                SCENARIO(release_user_object)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
