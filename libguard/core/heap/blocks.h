/* The steps of a block's life that every kind shares. Each keeps the registry, the table and the canaries in step. */
#pragma once

#include "libguard/core/state/block.h"

/* Registers the block, in place of whatever it overlaps, and queues the writing of its guard zones. */
void cg_block_add(struct cg_block *block);
/* Counts a new buffer, and fills it under `poison=1`, or under `init_check=1` if it is unwritten. May unlock and
 * relock, so don't use the block afterwards. */
void cg_block_hand_out(const struct cg_block *block, bool is_unwritten);
/* The program has freed it, in the order of `block->stream`. It stays registered, so that a later use is reported. */
void cg_block_mark_freed(struct cg_block *block, cg_stack_id stack, enum cg_canaries wanted);
/* Takes the block and its pieces out of the registry, and queues a last check of its guard zones. Don't use it again.
 */
void cg_block_retire(struct cg_block *block);
/* The same with no last check, for memory that is already gone. */
void cg_block_abandon(struct cg_block *block);
void cg_pieces_retire(uint64_t start, uint64_t end);
/* For memory that is about to go: also sends the last checks, on our own streams. Returns whether there were any. */
bool cg_pieces_verify_and_retire(uint64_t start, uint64_t end);

void cg_freed_list_add(struct cg_freed_list *list, struct cg_block *block);
void cg_freed_list_remove(struct cg_block *block);
