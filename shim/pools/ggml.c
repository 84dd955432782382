/* ggml's allocators place each tensor that isn't a view with ggml_backend_tensor_alloc. We ask public functions about
 * it, and so depend on no struct's layout. A tensor is never freed alone: it ends with its buffer. */
#include "shim/pools/ggml.h"

#include "libguard/core/calls/runtime.h"
#include "libguard/core/heap/pieces.h"
#include "shim/hook.h"
#include "shim/lookup.h"

#include <string.h>

enum { USAGE_COMPUTE = 2 };

static struct {
    int (*place)(void *buffer, void *tensor, void *address);
    int (*usage)(void *buffer);
    size_t (*alignment)(void *buffer);
    size_t (*padded_size)(void *buffer, const void *tensor); /* with the padding of a quantised tensor's last row */
    const char *(*name)(const void *tensor);
} ggml;

static int place(void *buffer, void *tensor, void *address)
{
    int status = ggml.place(buffer, tensor, address);
    /* A graph's tensors are all placed before it runs, many at one address, and nothing says when each is in use. */
    if (ggml.usage(buffer) == USAGE_COMPUTE)
        return status;
    struct cg_piece piece = {
        .address = (uintptr_t)address, .size = ggml.padded_size(buffer, tensor), .order = CG_PIECE_AT_ONCE};
    size_t alignment = ggml.alignment(buffer);
    if (cg_enter()) {
        cg_piece_add_packed(piece, alignment, ggml.name(tensor));
        cg_leave();
    }
    return status;
}

bool cg_ggml_wants(const struct cg_linked_file *file)
{
    return cg_runtime_options()->ggml_tensors && !ggml.place &&
           strncmp(basename(file->name), "libggml-base", strlen("libggml-base")) == 0;
}

#define FIND(member, symbol) (ggml.member = (__typeof__(ggml.member))cg_real_dlsym(library->handle, symbol))

void cg_ggml_attach(const struct cg_linked_file *library)
{
    if (!ggml.place && FIND(usage, "ggml_backend_buffer_get_usage") &&
        FIND(alignment, "ggml_backend_buffer_get_alignment") &&
        FIND(padded_size, "ggml_backend_buffer_get_alloc_size") && FIND(name, "ggml_get_name"))
        cg_redirect_own_calls(library, "ggml_backend_tensor_alloc", (void *)place, &ggml.place);
}
