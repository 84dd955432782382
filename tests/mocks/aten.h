// The two functions that make PyTorch's tensors, with the same symbols and ways of passing arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace c10
{
template <typename T> struct ArrayRef {
    const T *data;
    size_t length;
};

struct Allocator;

struct DispatchKeySet {
    uint64_t bits;
};

enum class ScalarType : int8_t { Float = 6 }; // the mock takes every other type to have two bytes
enum class MemoryFormat : int8_t {};
} // namespace c10

namespace at
{
struct TensorBase {
    uint64_t address;

    explicit TensorBase(uint64_t start) : address(start)
    {
    }

    TensorBase(const TensorBase &) = delete; // so it is returned through memory, as the real one is
};

namespace detail
{
TensorBase empty_generic(c10::ArrayRef<long> shape, c10::Allocator *, c10::DispatchKeySet, c10::ScalarType type,
                         std::optional<c10::MemoryFormat>);
TensorBase empty_strided_generic(c10::ArrayRef<long> shape, c10::ArrayRef<long> strides, c10::Allocator *,
                                 c10::DispatchKeySet, c10::ScalarType type);
} // namespace detail
} // namespace at
