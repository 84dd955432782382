/* Gathers ops into one launch of our update kernel, on one stream. Call these with the stream's context current. */
#pragma once

#include "libguard/core/state/context.h"

/* A context gathers one batch at a time, so one stream's batch must end before another's starts. */
void cg_batch_add(struct cg_stream *stream, struct cg_op op);
/* Says that the ops still to come may run before those that were added, or beside them. */
void cg_batch_allow_cut(struct cg_stream *stream);
/* Launches the ops that were added. */
void cg_batch_end(struct cg_stream *stream);
/* Launches a batch with no ops, which only writes the stream's owed progress marker. Returns whether that worked. */
bool cg_batch_send_marker(struct cg_stream *stream);

/*
 * Makes the stream's next work wait for all that is queued on our own stream. Ours never waits for the program's, so
 * this adds no order between two of the program's streams.
 */
void cg_stream_catch_up(struct cg_stream *stream);
/* Records an event of ours on the stream, and first makes the event if it is NULL. Returns whether that worked. */
bool cg_stream_record(struct cg_stream *stream, CUevent *event);
void cg_note_own_work(struct cg_stream *stream);
/* Blocks until our own stream is idle. Unlocks and relocks. */
void cg_own_stream_wait(struct cg_context *context);
