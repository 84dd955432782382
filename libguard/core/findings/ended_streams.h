/* Streams that may still be busy when they can no longer be queried: destroyed ones, and those of other threads. */
#pragma once

#include "libguard/core/state/context.h"

/* Records an event of ours after the stream's work so far. cg_stream_takes_work must hold. */
void cg_stream_record_end(struct cg_stream *stream);
/* Learns from those events which streams have finished, and recycles the ones that have ended. */
void cg_streams_query_ends(struct cg_context *context);
/* The same, but queries the events only if there are many. Work that merely happens to have finished would hide a
 * missing wait in the program, so we look as seldom as we can. */
void cg_streams_tidy(struct cg_context *context);
