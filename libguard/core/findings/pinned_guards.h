/*
 * The guard zones behind pinned buffers. The host writes and reads these itself: our kernels would have to cross the
 * bus for them, and could still be queued when the memory is freed. A zone is what the block's raw size has beyond its
 * size. All of these need the lock.
 */
#pragma once

#include "libguard/core/state/block.h"

void cg_pinned_guard_write(const struct cg_block *block);
/* Reports damage to the block's guard zone, and repairs it. Does nothing for any other kind of block. */
void cg_pinned_guard_check(struct cg_block *block);
void cg_pinned_guards_check(const struct cg_context *context);
