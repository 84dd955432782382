/* Freed buffers are poisoned and held back for a while, so that a late access finds no new owner there. */
#pragma once

#include "libguard/core/state/context.h"

/* The device has finished with the block. Drops the lock while it frees what no longer fits. */
void cg_quarantine(struct cg_block *block, cg_stack_id stack);
/* For a free that follows `block->stream`. Never waits. */
void cg_quarantine_in_order(struct cg_block *block, cg_stack_id stack);

/* The next small part of the quarantine for a sweep to check; each call goes on where the last ended. */
uint32_t cg_quarantine_slice(struct cg_context *context, struct cg_poisoned_range ranges[CG_SWEEP_RANGES]);
/* Queues a check of all that the context holds, on our own stream. */
void cg_quarantine_check_all(struct cg_context *context);
/* Frees the stream-ordered memory that the context holds, which would outlive it. Its streams are idle. */
void cg_quarantine_release_ordered(struct cg_context *context);
