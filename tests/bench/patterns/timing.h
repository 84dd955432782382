// Prints a launch's best time as compare.py reads it.
#pragma once
#include "case.h"

template <class Launch> void print_best_time(const char *name, Launch launch)
{
    cudaEvent_t start, stop;
    CUDA_OK(cudaEventCreate(&start));
    CUDA_OK(cudaEventCreate(&stop));
    float best = 1e30f;
    for (int round = 0; round < 30; round++) {
        CUDA_OK(cudaEventRecord(start));
        for (int i = 0; i < 10; i++)
            launch();
        CUDA_OK(cudaEventRecord(stop));
        finish_kernels();
        float ms;
        CUDA_OK(cudaEventElapsedTime(&ms, start, stop));
        best = ms < best ? ms : best;
    }
    printf("kernel/%s %.5f\n", name, best / 10);
}
