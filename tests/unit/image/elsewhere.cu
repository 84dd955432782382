__device__ float elsewhere(const float *values)
{
    return values[77];
}
