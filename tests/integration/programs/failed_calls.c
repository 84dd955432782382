/* For the tests that count the driver calls which fail. */
#include "tests/integration/programs/program.h"

static void probe_block_sizes(void)
{
    use_device(0);
    CUfunction kernel = word_kernel("store_words");
    void *arguments[] = {&(CUdeviceptr){allocate(8192)}, &(int64_t){0}, &(uint32_t){1}};
    unsigned threads = 2048;
    while (cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, NULL, arguments, NULL) != CUDA_SUCCESS)
        threads /= 2;
    REQUIRE(threads == 1024);
}

/* Launches the kernels that the arguments name, from a file, by each kind of handle and on two devices. */
static void launch_by_each_handle(void)
{
    static char zeros[8192];
    void *arguments[] = {zeros, zeros, zeros};
    CUlibrary library;
    use_device(0);
    CUDA_OK(cuLibraryLoadFromFile(&library, scenario_argument(0), NULL, NULL, 0, NULL, NULL, 0));
    for (int device = 0; device < 2; device++) {
        use_device(device);
        for (int index = 1; index <= 3; index++) {
            CUkernel kernel;
            CUfunction function;
            CUDA_OK(cuLibraryGetKernel(&kernel, library, scenario_argument(index)));
            CUDA_OK(cuKernelGetFunction(&function, kernel));
            CUDA_OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
            CUDA_OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
        }
        CUDA_OK(cuCtxSynchronize());
    }
}

/* The legacy stream can't be asked anything while a blocking stream is captured. Its launch leaves the launch log
 * meanwhile, which makes cudaguard ask whether it has finished. */
static void work_beside_capture(void)
{
    use_device(0);
    CUfunction kernel = word_kernel("store_words");
    CUdeviceptr buffer = allocate(4), ordered;
    CUstream captured = new_stream(0), other = new_stream(CU_STREAM_NON_BLOCKING);
    CUDA_OK(cuMemAllocAsync(&ordered, 4, NULL));
    store_word(kernel, NULL, ordered, 0, 1);
    CUDA_OK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    store_word(kernel, captured, buffer, 0, 1);
    for (int repeat = 0; repeat < 10000; repeat++)
        store_word(kernel, other, buffer, 0, 1);
    CUDA_OK(cuStreamSynchronize(other));
    CUDA_OK(cuGraphLaunch(end_capture(captured), captured));
    CUDA_OK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(probe_block_sizes), SCENARIO(launch_by_each_handle),
                                                SCENARIO(work_beside_capture)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
