/*
 * The host's logical clock. Each allocation, free, launch and other piece of queued work takes the next tick, so
 * ticks give the order in which the program asked for things. docs/architecture.md has a picture.
 */
#pragma once

#include "libguard/support/vector.h"

typedef uint64_t cg_tick; /* 0 means never */

/* The work that was queued on `stream` up to and including `tick`. */
struct cg_mark {
    struct cg_stream *stream;
    cg_tick tick;
};

/* A vector clock: at most one mark for each stream. */
typedef CG_VECTOR(struct cg_mark) cg_clock;
