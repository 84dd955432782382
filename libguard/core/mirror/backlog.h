/* How changes to blocks reach the device. A change waits in its stream's backlog until work that could see it is
 * queued, so a buffer that comes and goes between two launches costs the device nothing. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

/* Queues whatever it takes to give the block these canaries. Guard zones that it loses are checked a last time. */
void cg_block_set_canaries(struct cg_block *block, enum cg_canaries wanted);
/* Whether the changes to its pieces may wait for a launch that needs them. */
bool cg_stream_may_put_off_changes(const struct cg_stream *stream);
/* Only a kernel without checks can overrun a new piece unseen, so its guard zones wait for such a launch, an event or a
 * sync. */
void cg_block_put_off_guards(struct cg_block *piece);
/* Call this before such a launch on the stream, and before other streams can come to wait for it. */
void cg_backlog_add_put_off_guards(const struct cg_stream *stream);
/* Sends all that the stream has put off, if `last_launch` is later than the last time. */
void cg_backlog_send_put_off(struct cg_stream *stream, cg_tick last_launch);
/* Call this before the host may learn that the stream's kernels have ended, as any stream may then get their pieces.
 * It sends their bounds, and their guard zones unless too many of those have lately been freed. */
void cg_stream_hand_over_pieces(struct cg_stream *stream);
/* From here on, the block's changes reach the device in the order of `stream`. */
void cg_block_set_stream(struct cg_block *block, struct cg_stream *stream);
/* Whether the stream's next work is ordered after every update of ours that touches the block. */
bool cg_block_may_change_on(const struct cg_block *block, const struct cg_stream *stream);
/* The block's context has ended, or its memory is gone, so its canaries are never touched again. */
void cg_block_orphan(struct cg_block *block);

/* Sends the backlog of our own stream, and then that of `stream`, which must take work. A queued block that has left
 * the registry is destroyed once its last check is sent. */
void cg_backlog_flush(struct cg_stream *stream);
/* Flushes every stream of the context that takes work, but for those that deferred.h is in charge of. */
void cg_backlog_flush_all(struct cg_context *context);
/* Whether all that is queued is bounds in the streams of pools, which a launch may bring with it instead. */
bool cg_backlog_has_only_bounds_of_pools(const struct cg_context *context);
bool cg_stream_has_backlog(const struct cg_stream *stream);
/* `to` must be ordered after the changes, and must take work. */
void cg_backlog_move(struct cg_stream *from, struct cg_stream *to);
/* Sends our own stream's backlog if kernels are running, as they can be handed a new buffer through memory. */
void cg_backlog_send_to_running_kernels(struct cg_context *context);
/* Moves the pieces of destroyed streams that have finished to our own stream, so that those can be recycled. */
void cg_backlog_adopt_pieces(struct cg_context *context);
/* Sends the last checks of the retired pieces in the range, on our own streams. Returns whether there were any. */
bool cg_backlog_flush_pieces(uint64_t start, uint64_t end);
/* For a context that has ended. Only blocks that have left the registry may still be queued. */
void cg_backlog_discard(struct cg_stream *stream);
/* Whether all that is queued is poison and bounds on our own stream, which only a later kernel could need. */
bool cg_backlog_can_wait_for_launch(const struct cg_context *context);
