/* Streams that may still be busy when they can no longer be asked: destroyed ones, and those of other threads. */
#pragma once

#include "libguard/core/state/context.h"

/* Leaves an event behind the stream's work so far. It must take work. */
void cg_stream_record_end(struct cg_stream *stream);
/* Learns from those events which streams have finished, and recycles the ones that have ended. */
void cg_streams_query_ends(struct cg_context *context);
/* The same if there are many. With few, only the program's own waits count, so no race is excused by luck. */
void cg_streams_tidy(struct cg_context *context);
