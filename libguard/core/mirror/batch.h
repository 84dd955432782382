/* Sends ops to the device, in order, on one stream. Call within a scope to the stream's context. */
#pragma once

#include "libguard/core/state/context.h"

void cg_batch_add(struct cg_stream *stream, struct cg_op op);
/* Launches what was added. One stream's batch ends before another's starts. */
void cg_batch_end(struct cg_stream *stream);

/*
 * Orders the stream's next work after all that our own stream was given. Ours never waits for the program's, so this
 * ties no two of the program's streams together.
 */
void cg_stream_catch_up(struct cg_stream *stream);
/* Work of ours was queued on it. */
void cg_note_own_work(struct cg_stream *stream);
/* Blocks until our own stream is idle. Drops the lock meanwhile. */
void cg_own_stream_wait(struct cg_context *context);
