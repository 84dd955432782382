// Uses a terabyte of random words, among which about 64 are init_check's pattern by chance.
#include "case.h"

constexpr size_t WORDS = size_t{1} << 28;

// This is splitmix64.
__global__ void scramble(unsigned long long *pairs, unsigned long long first)
{
    const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    unsigned long long bits = (first + i) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    pairs[i] = bits ^ bits >> 31;
}

__global__ void add_one(unsigned *words)
{
    words[blockIdx.x * size_t{blockDim.x} + threadIdx.x] += 1;
}

int main()
{
    unsigned long long *pairs;
    CUDA_OK(cudaMalloc(&pairs, WORDS * sizeof(unsigned)));
    for (size_t round = 0; round < 1024; round++) {
        scramble<<<WORDS / 2 / 256, 256>>>(pairs, round * WORDS / 2);
        add_one<<<WORDS / 256, 256>>>(reinterpret_cast<unsigned *>(pairs));
    }
    finish_kernels();
    CUDA_OK(cudaFree(pairs));
}
