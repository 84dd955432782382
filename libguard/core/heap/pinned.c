#include "libguard/core/heap/pinned.h"

#include "libguard/core/findings/pinned_guards.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/layout.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/modules/vendor_loads.h"

/* PyTorch rounds its pinned blocks up to powers of two, so a zone would lie far from the tensor's end and often cost a
 * further page. What NVIDIA's libraries do with their own buffers is no bug that the user could mend. */
static bool is_for_library(void)
{
    return cg_stack_calls(cg_stack_capture(), "libtorch*", "") || cg_is_vendor_call();
}

uint64_t cg_pinned_raw_size(uint64_t size, unsigned flags)
{
    /* The host reads write-combined memory very slowly. */
    if (!size || (flags & CU_MEMHOSTALLOC_WRITECOMBINED) || is_for_library())
        return size;
    CG_LOCK_BLOCK();
    return cg_layout_pinned_size(size);
}

void cg_pinned_add(uint64_t address, uint64_t size, uint64_t raw_size)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_placement placement = cg_placement_exact(address, size);
    placement.raw_size = raw_size;
    placement.high = cg_round_up(address + raw_size, CG_GRANULE);
    struct cg_block *block = size ? cg_block_new(CG_BLOCK_PINNED, placement, cg_context_current(), stack) : NULL;
    if (!block)
        return;
    cg_block_add(block);
    cg_layout_charge(block, cg_layout_overhead(size, raw_size));
    cg_pinned_guard_write(block);
}
