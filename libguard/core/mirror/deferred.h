/*
 * When the changes from a stream-ordered allocation or free are sent. Our update kernel needs a multiprocessor and an
 * entry in the driver's queue, so sending it at once could stall a stream that only copies. In its place we record an
 * event, and send the changes by the first of these that applies:
 *
 *   - the event is seen complete: on our own stream
 *   - their stream launches a kernel, or other streams may come to wait for it: on that stream
 *   - a stream that waits for the event launches a kernel: on that one
 *
 * Sending them on their stream any later could put them behind work that the other streams must not wait for.
 */
#pragma once

#include "libguard/core/state/context.h"

/* Call this after the changes have been made. */
void cg_defer_changes(struct cg_stream *stream);
/* Call this before the program queues work on the stream: that may wait for the legacy stream, or the blocking ones. */
void cg_deferred_send_for_work(struct cg_stream *stream);
/* The same for work by which others may wait for this stream, such as an event. */
void cg_deferred_publish(struct cg_stream *stream);
void cg_deferred_send_for_launch(struct cg_stream *stream);
/* Moves the stream's changes to our own stream if their event is complete. Returns whether it has none left. */
bool cg_deferred_collect(struct cg_stream *stream);
