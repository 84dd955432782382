/* A mock of NVSHMEM's host library: PE 0 of 2, with the peer's heap mapped beside its own. */
#pragma once

#include "libguard/support/basics.h"

#include <cuda.h>

enum { MOCK_HEAP_SIZE = 1 << 20 };

CG_EXPORT void *nvshmem_malloc(size_t size);
CG_EXPORT void *nvshmem_calloc(size_t count, size_t size);
CG_EXPORT void *nvshmem_align(size_t alignment, size_t size);
CG_EXPORT void nvshmem_free(void *pointer);
CG_EXPORT int nvshmem_n_pes(void);
CG_EXPORT void *nvshmem_ptr(const void *pointer, int pe);
CG_EXPORT void nvshmem_barrier_all(void);

CG_EXPORT void nvshmem_int_put(void *to, const void *from, size_t count, int pe);
CG_EXPORT void nvshmem_int_iget(void *to, const void *from, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count,
                                int pe);
CG_EXPORT void nvshmemx_float_p_on_stream(float *to, float value, int pe, CUstream stream);
CG_EXPORT float nvshmem_float_g(const float *from, int pe);

/* A block that the library takes for itself, as for a new team. */
CG_EXPORT void *mock_nvshmem_own_block(size_t size);
