/* Streams that may still be busy when they can no longer be queried: destroyed ones, and those of other threads. */
#pragma once

#include "libguard/core/state/context.h"

/* Records an event of ours after the stream's work so far. cg_stream_takes_work must hold. */
void cg_stream_record_end(struct cg_stream *stream);
/* Call this just before the driver destroys the stream. */
void cg_stream_end(struct cg_stream *stream);
/* Learns from those events which streams have finished. */
void cg_streams_query_ends(struct cg_context *context);
/* Recycles the destroyed streams that have finished. Work that merely happens to have finished would hide a missing
 * wait in the program, so the events are queried only once many streams have piled up. May unlock and relock. */
void cg_streams_tidy(struct cg_context *context);
