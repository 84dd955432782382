// Launches a kernel with too many threads. A macro chooses how the program could learn of that, if at all.
#include <cstdlib>

__global__ void idle(int)
{
}

#ifdef IN_HELPER
// Its name is like those of the runtime's own functions.
extern "C" __attribute__((noinline)) int cudaCheck()
{
    return cudaPeekAtLastError();
}
#endif
#ifdef BY_POINTER
cudaError_t (*volatile reader)() = cudaGetLastError;
#endif

int main(int argc, char **argv)
{
    int blocks = argc > 1 ? atoi(argv[1]) : 1;
#ifdef RETURNED
    void *arguments[] = {&blocks};
    return cudaLaunchKernel((void *)idle, 1, 2000, arguments, 0, nullptr) == cudaSuccess;
#endif
    for (int repeat = 0; repeat < 2; repeat++)
        idle<<<blocks, 2000>>>(0); // REJECTED
#if defined DIRECTLY
    return cudaGetLastError() == cudaSuccess;
#elif defined IN_HELPER
    return cudaCheck() == cudaSuccess;
#elif defined BY_POINTER
    return reader() == cudaSuccess;
#endif
}
