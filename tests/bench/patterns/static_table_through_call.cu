// A function sums a table that it is handed through an opaque call. Only where the table lives differs.
// flags: -rdc=true
#include "timing.h"

__device__ __noinline__ float horner(const float *terms, int count, float x)
{
    float sum = 0;
    for (int k = 0; k < count; k++)
        sum = sum * x + terms[k];
    return sum;
}
__device__ float (*evaluate)(const float *, int, float) = horner;

#define ONES 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1
__device__ float at_file_scope[] = {ONES};

__global__ void series(int home, const float *allocated, float *out)
{
    static const float in_function[] = {ONES};
    const float *terms = home == 0 ? in_function : home == 1 ? at_file_scope : allocated;
    out[blockIdx.x * blockDim.x + threadIdx.x] = evaluate(terms, 20, 1.0f);
}

int main()
{
    const int blocks = 2048, threads = 256;
    const char *names[] = {"static_in_function", "at_file_scope", "allocated"};
    float *allocated = filled(20, 1.0f), *out = filled(blocks * threads, 0.0f);
    for (int home = 0; home < 3; home++) {
        print_best_time(names[home], [&] { series<<<blocks, threads>>>(home, allocated, out); });
        REQUIRE(to_host(out, 1)[0] == 20.0f);
    }
}
