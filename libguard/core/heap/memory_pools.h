/* The driver's stream-ordered memory pools: which of them may be padded, and how much of each the program has in use.
 */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

struct cg_memory_pool {
    CUmemoryPool handle;
    bool is_elsewhere;  /* its memory isn't this device's, so kernels may have no access, or lose it at any time */
    bool is_limited;    /* it has a `maxSize`, which the program may count on filling */
    bool is_exportable; /* its importers can't be told of a front guard zone */
};

/* `handle` is NULL for the current pool of the context's device. */
struct cg_memory_pool cg_memory_pool_of(const struct cg_context *context, CUmemoryPool handle);
/* These count a block's bytes as in use, and as no longer in use. The second is safe to repeat. */
void cg_memory_pool_charge(struct cg_block *block, CUmemoryPool handle);
void cg_memory_pool_refund(struct cg_block *block);

/* The rest take the lock themselves. */
void cg_memory_pool_created(CUmemoryPool handle, const CUmemPoolProps *properties);
void cg_memory_pool_destroyed(CUmemoryPool handle);
/* Corrects what the driver says is in use now, or was at most, as that includes our padding and quarantine. */
void cg_memory_pool_correct(CUmemoryPool handle, CUmemPool_attribute attribute, void *value);
void cg_memory_pool_reset_high_mark(CUmemoryPool handle);
