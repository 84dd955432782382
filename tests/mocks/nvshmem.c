#include "tests/mocks/nvshmem.h"

#include <stdlib.h>

/* The heap is a stack: blocks must be freed in the reverse order. */
static CUdeviceptr heaps[2], starts[16];
static uint64_t tops[CG_COUNT(starts) + 1];
static size_t depth;

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void *take(size_t alignment, size_t size)
{
    for (size_t pe = 0; pe < CG_COUNT(heaps); pe++)
        require(heaps[pe] || cuMemAlloc(&heaps[pe], MOCK_HEAP_SIZE) == CUDA_SUCCESS);
    CUdeviceptr start = cg_round_up(heaps[0] + tops[depth], cg_max(alignment, 512));
    if (size == 0 || size > heaps[0] + MOCK_HEAP_SIZE - start)
        return NULL;
    starts[depth++] = start;
    tops[depth] = start + size - heaps[0];
    return (void *)start;
}

static CUdeviceptr on_pe(const void *pointer, int pe)
{
    return (uintptr_t)pointer - heaps[0] + heaps[pe];
}

void *mock_nvshmem_own_block(size_t size)
{
    return take(1, size);
}

void *nvshmem_malloc(size_t size)
{
    return take(1, size);
}

void *nvshmem_calloc(size_t count, size_t size)
{
    void *block = take(1, count * size);
    require(!block || cuMemsetD8((uintptr_t)block, 0, count * size) == CUDA_SUCCESS);
    require(cuCtxSynchronize() == CUDA_SUCCESS);
    return block;
}

void *nvshmem_align(size_t alignment, size_t size)
{
    return take(alignment, size);
}

void nvshmem_free(void *pointer)
{
    require(!pointer || (depth > 0 && starts[--depth] == (uintptr_t)pointer));
}

int nvshmem_n_pes(void)
{
    return CG_COUNT(heaps);
}

void *nvshmem_ptr(const void *pointer, int pe)
{
    return (void *)on_pe(pointer, pe);
}

void nvshmem_barrier_all(void)
{
    require(cuCtxSynchronize() == CUDA_SUCCESS);
}

void nvshmem_int_put(void *to, const void *from, size_t count, int pe)
{
    require(cuMemcpyDtoD(on_pe(to, pe), (uintptr_t)from, count * sizeof(int)) == CUDA_SUCCESS);
}

void nvshmem_int_iget(void *to, const void *from, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count, int pe)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        require(cuMemcpyDtoD((uintptr_t)((int *)to + i * to_stride), on_pe((const int *)from + i * from_stride, pe),
                             sizeof(int)) == CUDA_SUCCESS);
}

void nvshmemx_float_p_on_stream(float *to, float value, int pe, CUstream stream)
{
    require(cuMemcpyHtoDAsync(on_pe(to, pe), &value, sizeof value, stream) == CUDA_SUCCESS);
    require(cuStreamSynchronize(stream) == CUDA_SUCCESS);
}

float nvshmem_float_g(const float *from, int pe)
{
    float value;
    require(cuMemcpyDtoH(&value, on_pe(from, pe), sizeof value) == CUDA_SUCCESS);
    return value;
}
