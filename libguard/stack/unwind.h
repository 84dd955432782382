/* Walks the calling thread's native stack by cached rules, or with libgcc's slower unwinder where they don't
 * suffice. */
#pragma once

#include "libguard/stack/raw_frames.h"

enum { CG_MAX_WORDS_READ = 87 };

/* The words of the stack on which a walk's result depends, counted from its frame address. */
struct cg_words_read {
    size_t count; /* more than CG_MAX_WORDS_READ if they can't all be listed */
    uint16_t positions[CG_MAX_WORDS_READ];
};

/* Fills `trace` with the callers of the function that has this frame address and return address. If `stop_at` isn't 0,
 * the walk ends before the first frame of the function that starts at that address. */
void cg_unwind(const uintptr_t *frame_address, uintptr_t return_address, uintptr_t stop_at, struct cg_trace *trace,
               struct cg_words_read *words);
/* The words from `address` to the top of the calling thread's stack; 0 on a coroutine's or a signal handler's own. */
size_t cg_words_above(const uintptr_t *address);
