// A kernel runs in the primary context, once in a green one, and then reads past a buffer in the primary one again.
// `./case bug destroy` ends the green context first; `./case bug none` never launches there.
// expect: kind=out-of-bounds access=read space=global allocation=1000
// flags: -lcuda
#include "driver_case.h"

__global__ void pick(const int *values, int index, int *out)
{
    *out = values[index]; // HERE
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    const char *mode = argc > 2 ? argv[2] : "";
    int *first = filled(64, 1), *out = filled(1, 0);
    pick<<<1, 1>>>(first, 0, out);
    finish_kernels();
    Green green = make_green();
    if (strcmp(mode, "none"))
        pick<<<1, 1, 0, green.stream>>>(first, 0, out);
    CUDA_OK(cudaStreamSynchronize(green.stream));
    if (!strcmp(mode, "destroy")) {
        CU_OK(cuStreamDestroy(green.stream));
        CU_OK(cuGreenCtxDestroy(green.context));
    }
    int *values = filled(250, 2);
    pick<<<1, 1>>>(values, bug ? 250 : 249, out);
    finish_kernels();
    if (!bug)
        REQUIRE(to_host(out, 1)[0] == 2);
}
