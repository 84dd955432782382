/* How a C program drives c10.cpp, the mock of PyTorch's allocator. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

enum mock_allocator { MOCK_STOCK, MOCK_UNCACHED, MOCK_UNREPORTED, MOCK_PLUGGABLE };

/* Exported as `mock_torch`. */
struct mock_torch {
    void (*choose)(enum mock_allocator allocator);
    void (*set_stream)(CUstream stream);
    CUdeviceptr (*tensor)(size_t size); /* 0 if the allocator threw */
    void (*drop)(CUdeviceptr tensor);
    CUdeviceptr (*raw_alloc)(size_t size);
    void (*use_private_pool)(bool begin);
    void (*share)(CUdeviceptr tensor);
    long (*bytes_profiled)(void);
};
