#include "shim/pools/pools.h"

#include "libguard/core/calls/runtime.h"
#include "libguard/core/heap/allocate.h"
#include "libguard/core/heap/pieces.h"
#include "shim/hook.h"

enum { BLOCK_UNIT = 512 };
/* No pool can serve more than this, so a larger request isn't padded, and fails as it does without cudaguard. */
#define LARGEST_PADDED (UINT64_C(1) << 48)

static CG_THREAD_LOCAL bool is_growing;
static _Atomic int private_pools;

static CUstream stream_or_legacy(CUstream stream)
{
    return stream ? stream : CU_STREAM_LEGACY;
}

uint64_t cg_pool_padded_size(uint64_t size)
{
    if (size == 0 || size > LARGEST_PADDED || !cg_runtime_active())
        return size;
    /* The padding is at least one byte, so that a pointer to an object's end is never the start of the next object. */
    return cg_round_up(size + cg_max(cg_piece_padding(size), 1), BLOCK_UNIT);
}

void cg_pool_set_growing(bool growing)
{
    is_growing = growing;
    cg_heap_pool_is_growing(growing);
}

bool cg_pool_is_growing(void)
{
    return is_growing;
}

void cg_pool_hand_out(uint64_t address, uint64_t size, uint64_t block_size, CUstream stream)
{
    if (!cg_enter())
        return;
    uint64_t used = cg_min(block_size, cg_pool_padded_size(size));
    struct cg_piece piece = {.address = address,
                             .size = size,
                             .room_after = used - size,
                             .order = CG_PIECE_IN_STREAM,
                             .stream = stream_or_legacy(stream),
                             .is_unwritten = true,
                             .is_temporary = cg_pool_may_be_private()};
    if (used <= size || !cg_piece_add(&piece))
        cg_piece_forget(address, block_size, piece.stream);
    cg_leave();
}

void cg_pool_take_back(uint64_t address)
{
    if (!cg_enter())
        return;
    cg_piece_release(address);
    cg_leave();
}

void cg_pool_count_private(int change)
{
    /* We may have attached to the pool after a start. */
    if (change > 0 || private_pools > 0)
        private_pools += change;
}

bool cg_pool_may_be_private(void)
{
    return private_pools > 0;
}

bool cg_pool_wants_fences(void)
{
    return cg_runtime_active() && cg_runtime_options()->fence != CG_FENCE_OFF;
}

uint64_t cg_pool_fenced_alloc(uint64_t size, CUstream stream)
{
    if (size == 0 || size > LARGEST_PADDED || !cg_enter())
        return 0;
    uint64_t address = cg_piece_fenced_alloc(size, stream_or_legacy(stream));
    cg_leave();
    return address;
}

void cg_pool_fenced_free(uint64_t address)
{
    if (!cg_enter())
        return;
    cg_piece_fenced_free(address);
    cg_leave();
}
