/*
 * Fills new buffers with the pattern of unwritten memory, for the option init_check. A fill that lands after the
 * program's first write would break a correct program, so a buffer that can't be filled safely is left as it is.
 */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

/* Returns whether the block was filled. May unlock and relock, so don't use the block after a true result. */
bool cg_unwritten_fill(const struct cg_block *block);
/* Call this before the program queues work on the stream. That work then waits for the fills in other streams. */
void cg_unwritten_before_work(struct cg_stream *stream);
void cg_unwritten_close(const struct cg_context *context);
