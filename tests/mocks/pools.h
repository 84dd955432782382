/* What the mocks of RMM, ggml and Kokkos export. Their caller plays the pool, and so chooses each address. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

typedef void *mock_rmm_create(CUdeviceptr address, size_t size, CUstream stream);
typedef void mock_rmm_destroy(void *buffer);
typedef void mock_ggml_place(CUdeviceptr address, size_t size, const char *name, bool is_compute_buffer);
/* `size` counts the header. Another program's record has the same members as Kokkos's. */
typedef void mock_kokkos_adopt(CUdeviceptr allocation, size_t size, const char *label, bool is_another_programs);
