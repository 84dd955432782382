// A kernel reads one element past what it took with alloca.
// expect: kind=out-of-bounds access=read space=local
#include "case.h"
#include <alloca.h>

__global__ void pick(int count, int index, int *out)
{
    volatile int *scratch = (int *)alloca(count * sizeof(int));
    for (int i = 0; i < count; i++)
        scratch[i] = i;
    *out = scratch[index]; // HERE
}

int main(int argc, char **argv)
{
    int *out = filled(1, 0);
    pick<<<1, 1>>>(9, wants_bug(argc, argv) ? 9 : 8, out);
    finish_kernels();
}
