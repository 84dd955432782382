// A stream-ordered free that is ordered after a kernel by the means that green contexts have.
//   wait    cuGreenCtxWaitEvent     record  cuGreenCtxRecordEvent     sync  cudaDeviceSynchronize in the primary context
// expect: clean
// flags: -lcuda
#include "driver_case.h"

__global__ void fill(int *values)
{
    values[threadIdx.x] = 1;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 && strcmp(argv[1], "fixed") ? argv[1] : "sync";
    Green green = make_green();
    cudaStream_t plain;
    cudaEvent_t event;
    CUDA_OK(cudaStreamCreateWithFlags(&plain, cudaStreamNonBlocking));
    CUDA_OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    bool green_frees = !strcmp(mode, "wait");
    cudaStream_t user = green_frees ? plain : green.stream, freer = green_frees ? green.stream : plain;

    int *values;
    CUDA_OK(cudaMallocAsync(&values, 256 * sizeof(int), user));
    fill<<<1, 256, 0, user>>>(values);
    CUDA_OK(cudaGetLastError());
    if (green_frees) {
        CUDA_OK(cudaEventRecord(event, plain));
        CU_OK(cuGreenCtxWaitEvent(green.context, event));
    } else if (!strcmp(mode, "record")) {
        CU_OK(cuGreenCtxRecordEvent(green.context, event));
        CUDA_OK(cudaEventSynchronize(event));
    } else {
        CUDA_OK(cudaDeviceSynchronize());
    }
    CUDA_OK(cudaFreeAsync(values, freer));
    CUDA_OK(cudaStreamSynchronize(freer));
}
