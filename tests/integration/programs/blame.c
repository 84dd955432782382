/* Bugs whose place is not where the access is. Each scenario takes the path of a PTX file, and its kernels' names. */
#include "tests/integration/programs/program.h"

#include <stdlib.h>

#define WORDS 5

static CUfunction kernel_named_by(int argument)
{
    char *ptx = read_file(scenario_argument(0));
    CUfunction kernel = load_kernel(ptx, scenario_argument(argument));
    free(ptx);
    return kernel;
}

/* The kernel takes the parameters of store_words. */
static void overrun_from_two_lines(void)
{
    use_device(0);
    CUfunction kernel = kernel_named_by(1);
    CUdeviceptr words = allocate(WORDS * sizeof(uint32_t));
    LAUNCH(kernel, 1, 1, NULL, &words, &(int64_t){WORDS}, &(uint32_t){1}); // FIRST
    CUDA_OK(cuCtxSynchronize());
    LAUNCH(kernel, 1, 1, NULL, &words, &(int64_t){WORDS}, &(uint32_t){2}); // SECOND
    CUDA_OK(cuCtxSynchronize());
}

/* The second kernel takes the parameters of load_words, and reads the buffer correctly. */
static void overrun_then_read(void)
{
    use_device(0);
    CUfunction writer = kernel_named_by(1), reader = kernel_named_by(2);
    CUdeviceptr words = allocate(WORDS * sizeof(uint32_t)), copy = allocate(sizeof(uint32_t));
    store_word(writer, NULL, words, WORDS, 1);
    LAUNCH(reader, 1, 1, NULL, &copy, &words, &(int64_t){0});
    CUDA_OK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(overrun_from_two_lines), SCENARIO(overrun_then_read)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
