// A histogram spread over a cluster's shared memory counts one bin past the end of the neighbour's array.
// expect: kind=out-of-bounds access=atomic space=shared
#include "case.h"
#include <cooperative_groups.h>

__global__ void __cluster_dims__(2) count(int bin, int *out)
{
    __shared__ int bins[64], other[64];
    auto cluster = cooperative_groups::this_cluster();
    bins[threadIdx.x] = other[threadIdx.x] = 0;
    cluster.sync();
    int *theirs = cluster.map_shared_rank(bins, cluster.block_rank() ^ 1);
    atomicAdd(theirs + bin, 1); // HERE
    cluster.sync();
    out[blockIdx.x * 64 + threadIdx.x] = bins[threadIdx.x] + 1000 * other[threadIdx.x];
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    int *out = filled(128, 0);
    count<<<2, 64>>>(bug ? 64 : 63, out);
    finish_kernels();
    printf("first %d, last %d\n", to_host(out, 128)[0], to_host(out, 128)[63]);
    if (!bug)
        REQUIRE(to_host(out, 128)[63] == 64);
}
