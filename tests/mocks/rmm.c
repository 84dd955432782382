/* rmm::device_buffer's two private methods, in the namespace SPACE, with the layout of 26.06 if HAS_ALIGNMENT is 1. */
#include "libguard/support/basics.h"
#include "tests/mocks/pools.h"

#include <stdlib.h>

struct device_buffer {
    CUdeviceptr data;
    size_t size;
#if HAS_ALIGNMENT
    size_t alignment;
#endif
    size_t capacity;
    CUstream stream;
    CUdeviceptr next_block; /* in place of the memory resource */
};

CG_EXPORT void allocate(struct device_buffer *buffer,
                        size_t size) __asm__("_ZN" SPACE "13device_buffer14allocate_asyncEm");
CG_EXPORT void deallocate(struct device_buffer *buffer) __asm__("_ZN" SPACE "13device_buffer16deallocate_asyncEv");
CG_EXPORT mock_rmm_create create;
CG_EXPORT mock_rmm_destroy destroy;

/* Weak, so that no compiler inlines them. */
__attribute__((weak)) void allocate(struct device_buffer *buffer, size_t size)
{
    buffer->size = buffer->capacity = size;
    buffer->data = size ? buffer->next_block : 0;
}

__attribute__((weak)) void deallocate(struct device_buffer *buffer)
{
    buffer->data = buffer->size = buffer->capacity = 0;
}

void *create(CUdeviceptr address, size_t size, CUstream stream)
{
    struct device_buffer *buffer = malloc(sizeof *buffer);
    *buffer = (struct device_buffer){.stream = stream, .next_block = address};
#if HAS_ALIGNMENT
    buffer->alignment = 256;
#endif
    allocate(buffer, size);
    return buffer;
}

void destroy(void *buffer)
{
    deallocate(buffer);
    free(buffer);
}
