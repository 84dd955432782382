// A signal handler calls exit while the thread waits for the device. The bug before it must still be reported.
// expect: kind=out-of-bounds access=write space=global allocation=20
#include "case.h"

#include <csignal>
#include <unistd.h>

__global__ void store(int *values, int index)
{
    values[index] = 7;
} // HERE

__global__ void linger()
{
    for (long long start = clock64(); clock64() - start < 600'000'000;) {
    }
}

int main(int argc, char **argv)
{
    int *values = filled(5, 0);
    store<<<1, 1>>>(values, 4);
    finish_kernels();
    signal(SIGALRM, [](int) { exit(0); });
    ualarm(50000, 0);
    store<<<1, 1>>>(values, wants_bug(argc, argv) ? 5 : 4);
    linger<<<1, 1>>>();
    finish_kernels();
}
