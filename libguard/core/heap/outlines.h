/*
 * A replay reuses its pool's memory without calling the pool, so the bounds table can't follow the objects there. But
 * no correct access goes where no object has ever been. So the table shows an "outline" in place of each set of objects
 * that have overlapped: from the first byte of any to the last, with the padding after that. Outlines only grow.
 */
#pragma once

#include "libguard/core/state/block.h"

/* Takes in an object of `segment`, with its padding. */
void cg_outline_add(struct cg_block *segment, struct cg_placement object, cg_stack_id stack);
void cg_outlines_forget(uint64_t start, uint64_t end);
