/*
 * How changes to blocks reach the device. A change waits in its stream's backlog until a kernel that could see it is
 * launched. So a buffer that comes and goes between two launches costs the device nothing, and a stream that only
 * copies gets no kernel of ours, which might have to wait for a multiprocessor.
 */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

/* Queues whatever it takes to give the block these canaries. Guard zones that it loses are checked a last time. */
void cg_block_set_canaries(struct cg_block *block, enum cg_canaries wanted);
/* From here on, the block's changes reach the device in the order of `stream`. */
void cg_block_set_stream(struct cg_block *block, struct cg_stream *stream);
/* Whether the stream's next work is ordered after every update of ours that touches the block. */
bool cg_block_may_change_on(const struct cg_block *block, const struct cg_stream *stream);
/* The block's context has ended, or its memory is gone, so its canaries are never touched again. */
void cg_block_orphan(struct cg_block *block);

/* Sends the backlog of our own stream, and then that of `stream`, which must take work. A queued block that has left
 * the registry is destroyed once its last check is sent. */
void cg_backlog_flush(struct cg_stream *stream);
/* Flushes every stream of the context that takes work. */
void cg_backlog_flush_all(struct cg_context *context);
/* Others may be about to order their work after the stream's. Its changes are sent now, so that their kernels see them,
 * unless a running kernel may be waiting for the host. */
void cg_backlog_publish(struct cg_stream *stream);
/* The stream's `done` has advanced. If it has passed all its changes, they move to our own stream. */
void cg_backlog_stream_reached(struct cg_stream *stream);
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
