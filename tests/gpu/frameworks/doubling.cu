// A PyTorch extension whose kernel reads before it tests its index.
#include <torch/extension.h>

__global__ void double_values(const volatile float *source, float *target, int count)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    float value = source[index]; // EXTENSION_ACCESS
    if (index < count)
        target[index] = 2 * value;
}

static torch::Tensor doubled(const torch::Tensor &values)
{
    torch::Tensor result = torch::empty_like(values);
    int count = values.numel();
    double_values<<<(count + 255) / 256, 256>>>(values.data_ptr<float>(), result.data_ptr<float>(), count);
    return result;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module)
{
    module.def("doubled", &doubled);
}
