// A stream memory operation writes past the end of its buffer; with `./case bug freed`, to a freed one.
// expect: kind=out-of-bounds access=write space=global allocation=16
// flags: -lcuda
#include "driver_case.h"

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv), freed = argc > 2;
    unsigned *flags = filled(4, 0U);
    if (bug && freed)
        CUDA_OK(cudaFree(flags));
    CUresult result = cuStreamWriteValue32(0, (CUdeviceptr)(flags + (bug && !freed ? 4 : 3)), 1, 0);
    printf("the driver says %d\n", result);
    finish_kernels();
}
