// The kernels of tensor_steps.c. Each writes `count` words, from the index `first` on.
#include <cassert>

extern "C" __global__ void fill(int *to, long long first, int count)
{
    if (threadIdx.x < count)
        to[first + threadIdx.x] = 7;
}

extern "C" __global__ void fill_loaded(int *const *to, long long first, int count)
{
    if (threadIdx.x < count)
        (*to)[first + threadIdx.x] = 7;
}

extern "C" __global__ void fill_or_trap(int *to, long long first, int count)
{
    if (count < 0)
        __trap();
    if (threadIdx.x < count)
        to[first + threadIdx.x] = 7;
}

extern "C" __global__ void fill_or_assert(int *to, long long first, int count)
{
    assert(count >= 0);
    if (threadIdx.x < count)
        to[first + threadIdx.x] = 7;
}

struct Tensors {
    int *to[20];
};

extern "C" __global__ void fill_chosen(int *marks, const __grid_constant__ Tensors tensors, int which, long long first,
                                       int count)
{
    if (threadIdx.x < count)
        tensors.to[which][first + threadIdx.x] = 7;
    *marks = 7;
}

// With an index of 32 bits, machine code shows that the chosen pointer is the root.
extern "C" __global__ void fill_chosen_root(int *marks, const __grid_constant__ Tensors tensors, int which,
                                            long long first, int count)
{
    if (threadIdx.x < count)
        tensors.to[which][(int)first + (int)threadIdx.x] = 7;
    *marks = 7;
}
