// Each example runs its bug, or with the argument `fixed` the corrected program.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) check(call, __FILE__, __LINE__)

inline void check(cudaError_t status, const char *file, int line)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s:%d: %s\n", file, line, cudaGetErrorString(status));
        exit(3);
    }
}

inline bool given(int argc, char **argv, const char *word)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], word) == 0)
            return true;
    }
    return false;
}

// Waits for the kernels before it.
template <class T> T fetch(const T *element)
{
    T value;
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(&value, element, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}
