// All threads walk a __constant__ table in the same order, in nested loops whose bounds are known at compile time.
#include "timing.h"

__constant__ int weights[1024];

template <bool one_writer> __global__ void add_columns(int *out)
{
    int total = 0;
    for (int column = 0; column < 4; column++)
        for (int row = 0; row < 256; row++)
            total += weights[4 * row + column];
    int me = blockIdx.x * blockDim.x + threadIdx.x;
    if (!one_writer || me == 0)
        out[me] = total;
}

int main()
{
    const int blocks = 4096, threads = 256;
    std::vector<int> ones(1024, 1);
    CUDA_OK(cudaMemcpyToSymbol(weights, ones.data(), sizeof weights));
    int *out = filled(blocks * threads, 0);
    print_best_time("one_writer", [&] { add_columns<true><<<blocks, threads>>>(out); });
    print_best_time("all_write", [&] { add_columns<false><<<blocks, threads>>>(out); });
    REQUIRE(to_host(out, 2)[1] == 1024);
}
