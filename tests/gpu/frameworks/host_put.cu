// A host put that is one element longer than its symmetric destination, unless the argument is "fixed".
#include "case.h"

#include <nvshmem.h>
#include <nvshmemx.h>

int main(int argc, char **argv)
{
    CUDA_OK(cudaSetDevice(0));
    nvshmem_init();
    int *source = static_cast<int *>(nvshmem_calloc(200, sizeof(int)));
    int *inbox = static_cast<int *>(nvshmem_align(4096, 100 * sizeof(int)));
    REQUIRE(reinterpret_cast<size_t>(inbox) % 4096 == 0);
    int next = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
    nvshmem_int_put(inbox, source, wants_bug(argc, argv) ? 101 : 100, next); // HERE
    nvshmem_barrier_all();
    REQUIRE(to_host(inbox, 100)[99] == 0);
    nvshmem_free(inbox);
    nvshmem_free(source);
    nvshmem_finalize();
}
