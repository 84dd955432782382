/* Walks the calling thread's native stack by cached rules, or with libgcc's slower unwinder where they don't
 * suffice. */
#pragma once

#include "libguard/stack/raw_frames.h"

/* Fills `trace` with the callers of the function that has this frame address and return address. If `stop_at` isn't 0,
 * the walk ends before the first frame of the function that starts at that address. */
void cg_unwind(const void *frame_address, uintptr_t return_address, uintptr_t stop_at, struct cg_trace *trace);
