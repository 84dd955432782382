/* Uses the kernels of proxies.cu. The arguments are its cubin, "module" or "library", and an index into two words. */
#include "tests/integration/programs/program.h"

#include <stdlib.h>
#include <string.h>

#define MUCH_SHARED (96 << 10)

static CUmodule module;
static CUlibrary library;
static CUdeviceptr values;
static int chosen;

static void load(void)
{
    use_device(0);
    char *image = read_file(scenario_argument(0));
    if (strcmp(scenario_argument(1), "module") == 0)
        CUDA_OK(cuModuleLoadData(&module, image));
    else
        CUDA_OK(cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0));
    free(image);
    chosen = (int)scenario_number(2);
    values = allocate(8);
    CUDA_OK(cuMemsetD32(values, 5, 2));
}

static CUfunction kernel(const char *name)
{
    CUfunction found;
    CUDA_OK(module ? cuModuleGetFunction(&found, module, name) : cuLibraryGetKernel((CUkernel *)&found, library, name));
    return found;
}

static CUfunction function(const char *name)
{
    CUfunction found = kernel(name);
    if (library)
        CUDA_OK(cuKernelGetFunction(&found, (CUkernel)found));
    return found;
}

static CUdeviceptr total(void)
{
    CUdeviceptr address;
    CUDA_OK(module ? cuModuleGetGlobal(&address, NULL, module, "total")
                   : cuLibraryGetGlobal(&address, NULL, library, "total"));
    return address;
}

static void share_variable(void)
{
    load();
    CUDA_OK(cuMemsetD32(total(), 30, 1));
    LAUNCH(kernel("add_to_total"), 1, 1, NULL, &values, &chosen);
    LAUNCH(kernel("read_total"), 1, 1, NULL, &values);
    REQUIRE(chosen > 1 || (read_word(values) == 35 && read_word(total()) == 35));
}

static void set_attribute_late(void)
{
    load();
    CUfunction launched = kernel("through_shared");
    void *arguments[] = {&values, &chosen};
    REQUIRE(cuLaunchKernel(launched, 1, 1, 1, 1, 1, 1, MUCH_SHARED, NULL, arguments, NULL) != CUDA_SUCCESS);
    CUfunction_attribute most = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUDA_OK(module ? cuFuncSetAttribute(launched, most, MUCH_SHARED)
                   : cuKernelSetAttribute(most, MUCH_SHARED, (CUkernel)launched, 0));
    CUDA_OK(cuLaunchKernel(launched, 1, 1, 1, 1, 1, 1, MUCH_SHARED, NULL, arguments, NULL));
    REQUIRE(read_word(values + 4) == 7 || chosen > 1);
}

static void launch_and_read_back(CUgraph graph, CUstream stream)
{
    CUgraphNode node;
    CUgraphExec executable;
    CUDA_KERNEL_NODE_PARAMS seen;
    CUDA_OK(cuGraphGetNodes(graph, &node, &(size_t){1}));
    CUDA_OK(cuGraphKernelNodeGetParams(node, &seen));
    REQUIRE(seen.func == function("add_to_total"));
    CUDA_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA_OK(cuGraphExecKernelNodeSetParams(executable, node, &seen));
    CUDA_OK(cuGraphLaunch(executable, stream));
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(chosen > 1 || read_word(total()) == 5);
}

static void first_launch_in_capture(void)
{
    load();
    CUstream stream = new_stream(0);
    CUgraph graph;
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    LAUNCH(kernel("add_to_total"), 1, 1, stream, &values, &chosen);
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    launch_and_read_back(graph, stream);
}

static void build_graph(void)
{
    load();
    CUgraph graph;
    CUDA_KERNEL_NODE_PARAMS node = {function("add_to_total"),     1,    1,    1,   1, 1, 1, 0,
                                    (void *[]){&values, &chosen}, NULL, NULL, NULL};
    CUDA_OK(cuGraphCreate(&graph, 0));
    CUDA_OK(cuGraphAddKernelNode(&(CUgraphNode){NULL}, graph, NULL, 0, &node));
    launch_and_read_back(graph, NULL);
}

static void load_again(void)
{
    for (int round = 0; round < 3; round++) {
        share_variable();
        CUDA_OK(module ? cuModuleUnload(module) : cuLibraryUnload(library));
    }
}

static void reset_between_launches(void)
{
    load();
    LAUNCH(kernel("add_to_total"), 1, 1, NULL, &values, &(int){0});
    CUDA_OK(cuDevicePrimaryCtxReset(0));
    use_device(0);
    if (module)
        load();
    values = allocate(8);
    CUDA_OK(cuMemsetD32(values, 9, 2));
    LAUNCH(kernel("add_to_total"), 1, 1, NULL, &values, &chosen);
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(chosen > 1 || read_word(total()) == 9);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(share_variable), SCENARIO(set_attribute_late), SCENARIO(first_launch_in_capture),
        SCENARIO(build_graph),    SCENARIO(load_again),         SCENARIO(reset_between_launches)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
