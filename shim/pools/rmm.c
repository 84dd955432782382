/* Since 25.08, each device_buffer gets and returns its memory in two private methods of librmm. Its bounds are its
 * capacity, which is what RMM's default resource asks cudaMalloc for. Requests aren't enlarged: a pool may have a limit
 * that the program just meets, and programs read its statistics. */
#include "shim/pools/rmm.h"

#include "libguard/core/heap/pieces.h"
#include "shim/hook.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { RMM_ALIGNMENT = 256 };

/* The namespaces of the releases whose device_buffer we know, as they are mangled. Up to 26.06 there was one for all.
 */
static const char *const namespaces[] = {"3rmm", "3rmm9_RMM_26_8", "3rmm10_RMM_26_10"};

/* This mirrors the start of rmm::device_buffer. */
struct device_buffer {
    uint64_t data, size;
    union {
        struct {
            uint64_t capacity;
            CUstream stream;
        } before_26_06;
        struct {
            uint64_t alignment, capacity;
            CUstream stream;
        } since_26_06;
    };
};

static void (*real_allocate)(struct device_buffer *buffer, size_t size);
static void (*real_deallocate)(struct device_buffer *buffer);
static atomic_bool attached;

/* Finds the stream of a buffer that has just been given `size` bytes, from where its capacity is. False if that can't
 * be told, as when a size of 1 or 2 is also the handle of a default stream. */
static bool find_stream(const struct device_buffer *buffer, size_t size, CUstream *stream)
{
    bool is_new = buffer->since_26_06.capacity == size;
    *stream = is_new ? buffer->since_26_06.stream : buffer->before_26_06.stream;
    if (!*stream)
        *stream = CU_STREAM_LEGACY;
    if (buffer->before_26_06.capacity != size)
        return is_new;
    return !is_new || size > (uintptr_t)CU_STREAM_PER_THREAD;
}

static void allocate(struct device_buffer *buffer, size_t size)
{
    real_allocate(buffer, size);
    struct cg_piece piece = {.address = buffer->data, .size = size, .order = CG_PIECE_IN_STREAM};
    if (buffer->size != size || !find_stream(buffer, size, &piece.stream) || !cg_enter())
        return;
    cg_piece_add_packed(piece, RMM_ALIGNMENT, NULL);
    cg_leave();
}

static void deallocate(struct device_buffer *buffer)
{
    if (buffer->data && cg_enter()) {
        cg_piece_drop_packed(buffer->data);
        cg_leave();
    }
    real_deallocate(buffer);
}

static bool redirect(const struct cg_linked_file *library, const char *space, const char *method, void *ours,
                     void *real)
{
    char symbol[96];
    snprintf(symbol, sizeof symbol, "_ZN%s13device_buffer%s", space, method);
    return cg_redirect_own_calls(library, symbol, ours, real);
}

bool cg_rmm_wants(const struct cg_linked_file *file)
{
    return !real_deallocate && strncmp(basename(file->name), "librmm", strlen("librmm")) == 0;
}

void cg_rmm_attach(const struct cg_linked_file *library)
{
    /* Frees come first, so that no buffer gets bounds that would outlive it. */
    for (size_t i = 0; i < CG_COUNT(namespaces) && !real_deallocate; i++)
        attached = redirect(library, namespaces[i], "16deallocate_asyncEv", (void *)deallocate, &real_deallocate) &&
                   redirect(library, namespaces[i], "14allocate_asyncEm", (void *)allocate, &real_allocate);
}

bool cg_rmm_is_attached(void)
{
    return attached;
}
