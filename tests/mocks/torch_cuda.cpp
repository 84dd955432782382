// Imports the functions that make tensors, as libtorch_cuda.so does, and has an operator and a backward node with
// PyTorch's names. python/tensors.py drives it.
#include "tests/mocks/aten.h"
#include "tests/mocks/c10.h"

#include <cuda.h>
#include <vector>

struct launch {
    CUfunction kernel;
    void **parameters;
    CUresult result;
};

namespace at
{
struct Tensor {
};

namespace _ops
{
struct add__Tensor {
    __attribute__((noinline)) static void call(launch *work)
    {
        work->result = cuLaunchKernel(work->kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, work->parameters, nullptr);
    }
};
} // namespace _ops
} // namespace at

namespace torch::autograd::generated
{
struct MulBackward0 {
    launch *work;
    volatile bool has_run;

    __attribute__((noinline)) void apply(std::vector<at::Tensor> &&)
    {
        at::_ops::add__Tensor::call(work);
        has_run = true; // so that the call isn't a jump
    }
};
} // namespace torch::autograd::generated

extern "C" CUresult mock_add(CUfunction kernel, void **parameters, bool is_backward)
{
    launch work = {kernel, parameters, CUDA_SUCCESS};
    if (is_backward)
        torch::autograd::generated::MulBackward0{&work, false}.apply({});
    else
        at::_ops::add__Tensor::call(&work);
    return work.result;
}

// `strides` may be null, and `format` is negative for none.
extern "C" uint64_t mock_empty(const long *shape, const long *strides, size_t rank, int type, int format)
{
    if (strides)
        return at::detail::empty_strided_generic({shape, rank}, {strides, rank}, nullptr, {}, c10::ScalarType(type))
            .address;
    auto memory_format = format < 0 ? std::nullopt : std::optional(c10::MemoryFormat(format));
    return at::detail::empty_generic({shape, rank}, nullptr, {}, c10::ScalarType(type), memory_format).address;
}

// For bench/annotation_cost.py: makes and drops tensors, through the imported function or straight from the allocator.
extern "C" void mock_churn(const mock_torch *torch, long count, int shapes, bool has_shape)
{
    for (long i = 0; i < count; i++) {
        long shape[] = {2, 1 + i % shapes, 4};
        torch->drop(has_shape ? mock_empty(shape, nullptr, 3, 6, -1) : torch->tensor(32 * shape[1]));
    }
}
