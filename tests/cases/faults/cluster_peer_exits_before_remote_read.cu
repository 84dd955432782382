// A block leaves without a last cluster barrier, and its partner then reads the shared memory that went with it.
// expect: kind=fault
#include "case.h"

#include <cooperative_groups.h>

__global__ void __cluster_dims__(2) add_partner(bool wait_at_exit, int *out)
{
    __shared__ int mine[32];
    auto cluster = cooperative_groups::this_cluster();
    mine[threadIdx.x] = 10 + cluster.block_rank();
    cluster.sync();
    if (cluster.block_rank() == 0) {
        for (int pause = 0; pause < 200; ++pause)
            __nanosleep(10000);
        const volatile int *theirs = cluster.map_shared_rank(mine, 1);
        out[threadIdx.x] = mine[threadIdx.x] + theirs[threadIdx.x];
    }
    if (wait_at_exit)
        cluster.sync();
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    int *out = filled(32, 0);
    add_partner<<<2, 32>>>(!bug, out);
    finish_kernels();
    if (!bug)
        REQUIRE(to_host(out, 32) == std::vector<int>(32, 21));
    CUDA_OK(cudaFree(out));
}
