/* The functions of libggml-base that place a tensor, and describe it. */
#include "libguard/support/basics.h"
#include "tests/mocks/pools.h"

struct buffer {
    int usage;
};

struct tensor {
    size_t size;
    const char *name;
};

CG_EXPORT int ggml_backend_tensor_alloc(struct buffer *buffer, struct tensor *tensor, void *address);
CG_EXPORT int ggml_backend_buffer_get_usage(struct buffer *buffer);
CG_EXPORT size_t ggml_backend_buffer_get_alignment(struct buffer *buffer);
CG_EXPORT size_t ggml_backend_buffer_get_alloc_size(struct buffer *buffer, const struct tensor *tensor);
CG_EXPORT const char *ggml_get_name(const struct tensor *tensor);
CG_EXPORT mock_ggml_place place;

/* Weak, so that no compiler inlines it. */
__attribute__((weak)) int ggml_backend_tensor_alloc(struct buffer *buffer, struct tensor *tensor, void *address)
{
    return buffer && tensor && address ? 0 : -1;
}

int ggml_backend_buffer_get_usage(struct buffer *buffer)
{
    return buffer->usage;
}

size_t ggml_backend_buffer_get_alignment(struct buffer *buffer)
{
    (void)buffer;
    return 128;
}

size_t ggml_backend_buffer_get_alloc_size(struct buffer *buffer, const struct tensor *tensor)
{
    (void)buffer;
    return tensor->size;
}

const char *ggml_get_name(const struct tensor *tensor)
{
    return tensor->name;
}

void place(CUdeviceptr address, size_t size, const char *name, bool is_compute_buffer)
{
    ggml_backend_tensor_alloc(&(struct buffer){is_compute_buffer ? 2 : 0}, &(struct tensor){size, name},
                              (void *)address);
}
