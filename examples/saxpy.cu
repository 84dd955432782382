// The last two threads read past x, and the last one past y too. Run bare, that gives wrong numbers and no error.
// Usage: saxpy [fixed] [large] [y-first]
// expect: kind=out-of-bounds access=read space=global
#include "example.h"

__global__ void saxpy(int count, float a, const float *x, const float *y, float *out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = a * x[i + 2] + y[i + 1]; // HERE
}

int main(int argc, char **argv)
{
    const int n = given(argc, argv, "large") ? 1 << 20 : 5;
    const size_t bytes = n * sizeof(float);
    const bool y_first = given(argc, argv, "y-first");

    float *x, *y, *out;
    CHECK(cudaMalloc(y_first ? &y : &x, bytes));
    CHECK(cudaMalloc(y_first ? &x : &y, bytes));
    CHECK(cudaMalloc(&out, bytes));
    CHECK(cudaMemcpy(x, std::vector<float>(n, 1.0f).data(), bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(y, std::vector<float>(n, 2.0f).data(), bytes, cudaMemcpyHostToDevice));

    // The fix: only n - 2 elements have an x[i + 2].
    const int count = given(argc, argv, "fixed") ? n - 2 : n;
    saxpy<<<(count + 255) / 256, 256>>>(count, 3.0f, x, y, out);
    printf("out[0] = %g, out[%d] = %g\n", fetch(out), count - 1, fetch(out + count - 1));

    for (float *buffer : {x, y, out})
        CHECK(cudaFree(buffer));
    return 0;
}
