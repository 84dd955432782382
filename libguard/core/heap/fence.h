/* Buffers that end, or start, at an unmapped page, so that any kernel faults when it passes that edge. */
#pragma once

#include "libguard/core/state/context.h"
#include "libguard/core/state/device.h"

/* A registered block whose changes follow `stream`. NULL, after a notice, if it can't be fenced now. */
struct cg_block *cg_fence_allocate(struct cg_stream *stream, uint64_t size, cg_stack_id stack);
/* Unmaps a freed fence that the device has finished with. Unlocks and relocks. */
void cg_fence_free(struct cg_block *block, cg_stack_id stack);
/* For a free that follows `block->stream`: it stays mapped, for a later buffer of as many pages. */
void cg_fence_free_in_order(struct cg_block *block, cg_stack_id stack);

uint64_t cg_fence_spare_bytes(const struct cg_device *device);
/* Gives back the memory of freed fences that nothing can touch any more. Returns whether there was any. */
bool cg_fence_release_spares(struct cg_device *device);
/* Mappings outlive their context, so they are undone when it ends. The block itself is left to the caller. */
void cg_fence_dismantle(struct cg_block *block);

/* Lets the current context's device reach the fences of `peer`'s, now and later. Takes the lock itself. */
void cg_fence_allow_peer(CUcontext peer);
