// Each thread touches one small element through each of five pointers, and does little else.
#include "timing.h"

struct operands {
    const unsigned *in, *offsets;
    const float *gain, *limit;
    unsigned *out;
};

__global__ void rescale(operands with)
{
    int me = blockIdx.x * blockDim.x + threadIdx.x;
    with.out[me] = fminf((with.in[me] + with.offsets[threadIdx.x]) * *with.gain, *with.limit);
}

using plane = const unsigned char *__restrict__;

__global__ void outside_band(plane value, plane low, plane high, plane slack, unsigned char *out)
{
    int me = blockIdx.x * blockDim.x + threadIdx.x;
    out[me] = value[me] + slack[me] < low[me] || value[me] - slack[me] > high[me];
}

int main()
{
    const int blocks = 8192, threads = 512, n = blocks * threads;
    operands with = {filled(n, 1u), filled(threads, 2u), filled(1, 3.0f), filled(1, 100.0f), filled(n, 0u)};
    print_best_time("rescale", [&] { rescale<<<blocks, threads>>>(with); });
    REQUIRE(to_host(with.out, n)[n - 1] == 9);
    unsigned char *planes[5];
    for (unsigned char *&one : planes)
        one = filled(n, (unsigned char)5);
    print_best_time("outside_band",
                    [&] { outside_band<<<blocks, threads>>>(planes[0], planes[1], planes[2], planes[3], planes[4]); });
    REQUIRE(to_host(planes[4], n)[n - 1] == 0);
}
