/* Where init_check fills new memory, and when. Each scenario takes the image of unwritten.cu, and the path of the mock
 * of PyTorch's allocator. */
#include "kernels/checks_abi.h"
#include "tests/integration/programs/program.h"
#include "tests/mocks/c10.h"

#include <dlfcn.h>

enum { WORDS = 24, BYTES = WORDS * 4 };

static CUfunction add_one;

static void start(void)
{
    CUmodule module = NULL;
    use_device(0);
    CUDA_OK(cuModuleLoad(&module, scenario_argument(0)));
    CUDA_OK(cuModuleGetFunction(&add_one, module, "add_one"));
}

static const struct mock_torch *start_with_torch(void)
{
    void *library = dlopen(scenario_argument(1), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library);
    const struct mock_torch *torch = dlsym(library, "mock_torch");
    torch->choose(MOCK_STOCK);
    start();
    return torch;
}

static void use(CUdeviceptr buffer, CUstream stream)
{
    LAUNCH(add_one, 1, WORDS, stream, &buffer);
}

static void use_and_wait(CUdeviceptr buffer, CUstream stream)
{
    use(buffer, stream);
    CUDA_OK(cuCtxSynchronize());
}

static void clear_and_use(CUdeviceptr buffer, CUstream stream)
{
    CUDA_OK(cuMemsetD32Async(buffer, 0, WORDS, stream));
    use(buffer, stream);
}

static void bug_in_plain_buffer(void)
{
    start();
    use_and_wait(allocate(BYTES), NULL);
}

static void bug_in_managed_buffer(void)
{
    CUdeviceptr buffer = 0;
    start();
    CUDA_OK(cuMemAllocManaged(&buffer, BYTES, CU_MEM_ATTACH_GLOBAL));
    use_and_wait(buffer, NULL);
}

static void bug_in_buffer_made_beside_kernel(void)
{
    start();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr first = allocate(BYTES);
    clear_and_use(first, stream);
    CUDA_OK(cuCtxSynchronize());
    hold_stream(stream);
    use(first, stream);
    CUdeviceptr second = allocate(BYTES);
    release_stream(stream);
    use_and_wait(second, NULL);
}

static void bug_in_reused_stream_ordered_buffer(void)
{
    start();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer = 0;
    CUDA_OK(cuMemAllocAsync(&buffer, BYTES, stream));
    clear_and_use(buffer, stream);
    CUDA_OK(cuMemFreeAsync(buffer, stream));
    CUDA_OK(cuMemAllocAsync(&buffer, BYTES, stream));
    use_and_wait(buffer, stream);
}

static void bug_in_reused_tensor(void)
{
    const struct mock_torch *torch = start_with_torch();
    CUdeviceptr first = torch->tensor(BYTES);
    clear_and_use(first, NULL);
    torch->drop(first);
    CUdeviceptr second = torch->tensor(BYTES);
    use(second, NULL);
    torch->drop(second);
    CUDA_OK(cuCtxSynchronize());
}

static void bug_in_copy_of_unwritten_buffer(void)
{
    start();
    CUdeviceptr copy = allocate(BYTES);
    clear_and_use(copy, NULL);
    CUDA_OK(cuMemcpyDtoD(copy, allocate((size_t)2 * BYTES), BYTES));
    use_and_wait(copy, NULL);
}

static void managed_buffer_written_by_host(void)
{
    CUdeviceptr buffer = 0;
    start();
    CUDA_OK(cuMemAllocManaged(&buffer, BYTES, CU_MEM_ATTACH_GLOBAL));
    for (uint32_t i = 0; i < WORDS; i++)
        ((uint32_t *)(uintptr_t)buffer)[i] = i;
    use_and_wait(buffer, NULL);
    REQUIRE(read_word(buffer + 4) == 2);
}

/* The fill is queued behind the default stream's work, and must still come before the other stream's. */
static void tensor_first_written_on_another_stream(void)
{
    const struct mock_torch *torch = start_with_torch();
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    clear_and_use(torch->tensor(BYTES), NULL);
    CUdeviceptr tensor = torch->tensor(BYTES);
    clear_and_use(tensor, side);
    CUDA_OK(cuStreamSynchronize(side));
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(tensor) == 1);
}

/* A fill that became a node of the graph would undo the copy at each replay. */
static void tensor_made_during_capture(void)
{
    const struct mock_torch *torch = start_with_torch();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    torch->set_stream(stream);
    clear_and_use(torch->tensor(BYTES), stream);
    CUDA_OK(cuCtxSynchronize());
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CUdeviceptr tensor = torch->tensor(BYTES), plain = allocate(BYTES);
    use(tensor, stream);
    use(plain, stream);
    CUgraphExec graph = end_capture(stream);
    REQUIRE(read_word(plain) == CG_UNWRITTEN);
    CUDA_OK(cuMemsetD32Async(tensor, 0, WORDS, stream));
    CUDA_OK(cuMemsetD32Async(plain, 0, WORDS, stream));
    for (int i = 0; i < 2; i++)
        CUDA_OK(cuGraphLaunch(graph, stream));
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(read_word(tensor) == 2 && read_word(plain) == 2);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(bug_in_plain_buffer),
        SCENARIO(bug_in_managed_buffer),
        SCENARIO(bug_in_buffer_made_beside_kernel),
        SCENARIO(bug_in_reused_stream_ordered_buffer),
        SCENARIO(bug_in_reused_tensor),
        SCENARIO(bug_in_copy_of_unwritten_buffer),
        SCENARIO(managed_buffer_written_by_host),
        SCENARIO(tensor_first_written_on_another_stream),
        SCENARIO(tensor_made_during_capture),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
