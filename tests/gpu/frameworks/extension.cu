// Native code that is handed a PyTorch tensor, and writes one element too many.
__global__ void fill(float *values, int last)
{
    if (threadIdx.x <= last)
        values[threadIdx.x] = 1; // EXTENSION_STORE
}

extern "C" void fill_through(float *values, int last)
{
    fill<<<1, 1024>>>(values, last); // EXTENSION_LAUNCH
}
