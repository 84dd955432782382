/* Walks the calling thread's native stack. */
#pragma once

#include "libguard/stack/raw_frames.h"

/* `frame` is the frame address of a function on the stack; `trace` gets its callers. With `stop_at_python` the walk
 * ends at the first frame of the interpreter's main loop. */
void cg_unwind(const void *frame_address, uintptr_t return_address, bool stop_at_python, struct cg_trace *trace);
