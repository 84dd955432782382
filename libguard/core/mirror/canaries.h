/* Adds the ops that write and check a block's canaries to the batch of the block's stream. */
#pragma once

#include "kernels/own_kernels_abi.h"
#include "libguard/core/state/block.h"

/* If the block no longer wants the guards that it has: checks them, and takes them off the zone list. */
void cg_canaries_verify_and_unlist(struct cg_block *block);
/* Writes what the block wants. */
void cg_canaries_write(struct cg_block *block);
/* Fills the bytes that the program asked for, at once, in the order of the block's stream. */
void cg_canaries_fill_contents(const struct cg_block *block);
/* What is poisoned in a freed block. */
struct cg_poisoned_range cg_canaries_poisoned(const struct cg_block *block);
