/* The adapter for NVSHMEM: gives each buffer in the symmetric heap its own bounds and guard zones. Every process (PE)
 * must make the same requests and barriers, so those depend only on the arguments and the options, and never on whether
 * this PE's own bookkeeping worked. */
#include "libguard/core/calls/runtime.h"
#include "libguard/core/heap/pieces.h"
#include "libguard/support/map.h"
#include "shim/hook.h"
#include "shim/lookup.h"

#include <pthread.h>
#include <stdlib.h>

enum { HEAP_ALIGNMENT = 512, LARGEST_SHIFT_ALIGNMENT = 64 << 10 };
#define LARGEST_PADDED (UINT64_C(1) << 48)

CG_EXPORT void *nvshmem_malloc(size_t size);
CG_EXPORT void *nvshmem_calloc(size_t count, size_t size);
CG_EXPORT void *nvshmem_align(size_t alignment, size_t size);
CG_EXPORT void nvshmem_free(void *pointer);
CG_LIBRARY_HOOK(nvshmem_malloc);
CG_LIBRARY_HOOK(nvshmem_calloc);
CG_LIBRARY_HOOK(nvshmem_align);
CG_LIBRARY_HOOK(nvshmem_free);

#define REAL(function) ((__typeof__(&(function)))cg_library_hook_real(&hook_##function))

/* We call these functions without hooking them. The structs only cache their addresses. */
static struct cg_library_hook peer_count = {.symbol = "nvshmem_n_pes"}, peer_pointer = {.symbol = "nvshmem_ptr"},
                              barrier = {.symbol = "nvshmem_barrier_all"};

struct block {
    uint64_t before, size, after;
    bool is_zeroed;
    size_t copy_count;
    uint64_t copies[]; /* where the buffer is: here, then in each peer's heap that is mapped here */
};

static struct cg_map blocks; /* by the address that the program has */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int count_peers(void)
{
    return ((int (*)(void))peer_count.real)();
}

static uint64_t total_of(const struct block *block)
{
    return block->before + block->size + block->after;
}

/* Chooses the guard zones around a buffer. Returns false if the request should go to NVSHMEM unchanged. */
static bool plan(struct block *block, uint64_t size, uint64_t alignment)
{
    if (size == 0 || size > LARGEST_PADDED || !cg_runtime_active() || !cg_runtime_options()->framework_pools ||
        !cg_library_hook_real(&peer_count) || !cg_library_hook_real(&peer_pointer) || !cg_library_hook_real(&barrier))
        return false;
    uint64_t padding = cg_piece_padding(size), before = cg_runtime_options()->padding_before;
    bool can_shift = alignment <= LARGEST_SHIFT_ALIGNMENT && (alignment & (alignment - 1)) == 0;
    if (can_shift)
        block->before = cg_round_up(before == CG_PADDING_AUTO ? padding : before, cg_max(alignment, HEAP_ALIGNMENT));
    block->size = size;
    block->after = cg_round_up(size + cg_max(padding, 1), HEAP_ALIGNMENT) - size;
    return true;
}

/* Removes and returns the block at `address`, if any. If `block` isn't NULL it is stored there instead, and `*stored`
 * says whether there was memory for that. */
static struct block *exchange(uint64_t address, struct block *block, bool *stored)
{
    pthread_mutex_lock(&lock);
    struct block *old = address ? cg_map_remove(&blocks, address) : NULL;
    if (block)
        *stored = cg_map_put(&blocks, address, block);
    pthread_mutex_unlock(&lock);
    return old;
}

static struct block *remember(const struct block *planned, uint64_t address)
{
    int peers = count_peers();
    struct block *block = malloc(sizeof *block + (1 + (peers > 0 ? (size_t)peers : 0)) * sizeof(uint64_t));
    if (!block)
        return NULL;
    *block = *planned;
    block->copies[block->copy_count++] = address;
    for (int peer = 0; peer < peers; peer++) {
        uint64_t copy = (uintptr_t)((void *(*)(const void *, int))peer_pointer.real)((void *)address, peer);
        if (copy && copy != address)
            block->copies[block->copy_count++] = copy;
    }
    bool stored = false;
    free(exchange(address, block, &stored));
    if (!stored)
        free(block);
    return stored ? block : NULL;
}

static void add_pieces(const struct block *block)
{
    if (!cg_enter())
        return;
    for (size_t i = 0; i < block->copy_count; i++)
        cg_piece_add(&(struct cg_piece){.address = block->copies[i],
                                        .size = block->size,
                                        .room_before = block->before,
                                        .room_after = block->after,
                                        .order = CG_PIECE_AT_ONCE,
                                        .no_canaries = i > 0,
                                        .is_unwritten = !block->is_zeroed,
                                        .peers_write = count_peers() > 1});
    cg_piece_wait_for_canaries();
    cg_leave();
}

/* Returns the program's pointer into the padded block at `base`. If this PE can't remember the block, it couldn't free
 * it later, and returning `base` would differ from its peers, so the allocation fails as if the heap were full. */
static void *guard(const struct block *planned, char *base)
{
    const struct block *block = remember(planned, (uintptr_t)base + planned->before);
    if (block)
        add_pieces(block);
    /* No peer may overrun this buffer before its canaries are in place. */
    ((void (*)(void))barrier.real)();
    return block ? base + planned->before : NULL;
}

/* Forgets any earlier block at this address, which is left over if NVSHMEM was finalised without freeing it. */
static void *unguarded(void *pointer)
{
    free(exchange((uintptr_t)pointer, NULL, NULL));
    return pointer;
}

void *nvshmem_malloc(size_t size)
{
    if (!REAL(nvshmem_malloc))
        return NULL;
    struct block block = {0};
    char *base = plan(&block, size, 1) ? REAL(nvshmem_malloc)(total_of(&block)) : NULL;
    return base ? guard(&block, base) : unguarded(REAL(nvshmem_malloc)(size));
}

void *nvshmem_calloc(size_t count, size_t size)
{
    if (!REAL(nvshmem_calloc))
        return NULL;
    struct block block = {.is_zeroed = true};
    size_t bytes;
    bool planned = !__builtin_mul_overflow(count, size, &bytes) && plan(&block, bytes, 1);
    char *base = planned ? REAL(nvshmem_calloc)(1, total_of(&block)) : NULL;
    return base ? guard(&block, base) : unguarded(REAL(nvshmem_calloc)(count, size));
}

void *nvshmem_align(size_t alignment, size_t size)
{
    if (!REAL(nvshmem_align))
        return NULL;
    struct block block = {0};
    char *base = plan(&block, size, alignment) ? REAL(nvshmem_align)(alignment, total_of(&block)) : NULL;
    return base ? guard(&block, base) : unguarded(REAL(nvshmem_align)(alignment, size));
}

/* Freed memory can't stay marked as freed, because NVSHMEM may reuse it for itself by a route that we don't see. */
static void drop_pieces(const struct block *block)
{
    if (!cg_enter())
        return;
    for (size_t i = 0; i < block->copy_count; i++) {
        cg_piece_release(block->copies[i]);
        cg_piece_forget(block->copies[i] - block->before, total_of(block), CU_STREAM_LEGACY);
    }
    cg_leave();
}

void nvshmem_free(void *pointer)
{
    if (!REAL(nvshmem_free))
        return;
    struct block *block = exchange((uintptr_t)pointer, NULL, NULL);
    /* The real nvshmem_free includes a barrier, so the guard zones are checked after it, when no peer still writes. */
    REAL(nvshmem_free)(block ? (char *)pointer - block->before : pointer);
    if (block)
        drop_pieces(block);
    free(block);
}
