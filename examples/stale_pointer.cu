// A buffer is replaced by a larger one, but a kernel is still given the old address.
// expect: kind=use-after-free access=write space=global allocation=512
#include "example.h"

__global__ void fill(int *values, int value)
{
    values[threadIdx.x] = value; // HERE
}

int main(int argc, char **argv)
{
    int *buffer, *larger;
    CHECK(cudaMalloc(&buffer, 128 * sizeof(int)));
    int *view = buffer;

    CHECK(cudaMalloc(&larger, 256 * sizeof(int)));
    CHECK(cudaMemset(larger, 0, 256 * sizeof(int)));
    CHECK(cudaFree(buffer));
    buffer = larger;
    if (given(argc, argv, "fixed"))
        view = buffer;

    fill<<<1, 128>>>(view, 7);
    printf("buffer[0] = %d\n", fetch(buffer));
    CHECK(cudaFree(buffer));
}
