/* Freed buffers are poisoned and held back for a while, so that a late access finds no new owner there. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

/* For a block that the device has finished with. Unlocks and relocks while it frees older ones that no longer fit. */
void cg_quarantine(struct cg_block *block, cg_stack_id stack);
/* For a free in the order of `block->stream`. Never waits. */
void cg_quarantine_in_order(struct cg_block *block, cg_stack_id stack);
/* Frees the stream-ordered memory that the context holds, which would outlive it. Its streams are idle. */
void cg_quarantine_release_ordered(struct cg_context *context);

/* The rest keep the quarantine out of the program's sight, and take the lock themselves. */

/* After a call has failed for want of memory, gives back the freed memory that we hold, and returns whether to try
 * again. That waits for the device, so it isn't done if the call is known to need more than we could give. */
bool cg_heap_makes_room_after(CUresult result);
/* Notes how much device memory the call that gave `result` needed. Returns `result`. */
CUresult cg_heap_needed(uint64_t bytes, CUresult result);
/* Gives back stream-ordered memory alone, which adds no wait for the program's work. */
void cg_heap_release_held_by_pools(void);
/* What cuMemGetInfo should say, given the driver's answer. */
uint64_t cg_heap_free_bytes(uint64_t free_bytes, uint64_t total);
