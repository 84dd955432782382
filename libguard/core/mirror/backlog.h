/*
 * Changes to blocks, and how they reach the device. A change waits in its stream's backlog until work that could see
 * it is queued, so a buffer that comes and goes between two launches costs the device nothing.
 */
#pragma once

#include "libguard/core/state/context.h"

/* Registers it, in place of whatever it overlaps, and asks for its guards to be written. */
void cg_block_add(struct cg_block *block);
/* Counts a new buffer, and poisons it if asked to. May drop the lock, so the block must not be used afterwards. */
void cg_block_hand_out(const struct cg_block *block);
/* Marks it freed, in the order of `block->stream`. */
void cg_block_mark_freed(struct cg_block *block, cg_stack_id stack, enum cg_canaries wanted);
/* Takes it and its pieces out of the registry. It must not be used again; its guards are checked a last time. */
void cg_block_retire(struct cg_block *block);
void cg_pieces_retire(uint64_t start, uint64_t end);
/* The same where the memory is about to go: the last checks are queued on our own stream. True if there were any. */
bool cg_pieces_verify_and_retire(uint64_t start, uint64_t end);
/* The same for memory that is already gone, and must not be touched. */
void cg_block_abandon(struct cg_block *block);

/* Its context has ended, but its memory lasts. */
void cg_block_orphan(struct cg_block *block);

void cg_block_set_canaries(struct cg_block *block, enum cg_canaries wanted);
/* From here on its changes follow `stream`. */
void cg_block_set_stream(struct cg_block *block, struct cg_stream *stream);

/* Queues the backlog of our own stream, and then that of `stream`, which must take work. */
void cg_backlog_flush(struct cg_stream *stream);
/* Whether all that is left is poison and bounds on our own stream, which any later kernel here would wait for. */
bool cg_backlog_can_wait_for_launch(const struct cg_context *context);
/* Flushes every stream of the context that takes work. */
void cg_backlog_flush_all(struct cg_context *context);
