/* Takes a PTX file, and queues three launches each of `harmless`, then of the named kernel, then of `harmless` again.
 * Only the fifth launch is given a value other than 0, at which the kernel must kill the context. */
#include "tests/integration/programs/program.h"

#include <stdlib.h>

static void trap_among_launches(void)
{
    use_device(0);
    char *ptx = read_file(scenario_argument(0));
    CUfunction harmless = load_kernel(ptx, "harmless"), trapping = load_kernel(ptx, scenario_argument(1));
    free(ptx);
    CUdeviceptr out = allocate(sizeof(int));
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    hold_stream(stream);
    for (int i = 0; i < 9; i++) {
        int value = i == 4;
        LAUNCH(i / 3 == 1 ? trapping : harmless, 1, 1, stream, &out, &value);
    }
    release_stream(stream);
    REQUIRE(cuCtxSynchronize() != CUDA_SUCCESS);
}

static const struct scenario scenarios[] = {SCENARIO(trap_among_launches)};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
