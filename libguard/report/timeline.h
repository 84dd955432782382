/* Shows our work and our findings in a profiler's timeline, in the NVTX domain "cudaguard". */
#pragma once

#include "libguard/support/basics.h"

/* Returns true under a profiler. It loads the profiler's library, so call it with no lock held. */
bool cg_timeline_start(void);
/* Called in a forked child, because a profiler doesn't follow a fork. */
void cg_timeline_stop(void);

/* These add a mark, and begin and end a range. They cost almost nothing when no profiler is attached. */
void cg_timeline_mark(const char *text, bool warning);
void cg_timeline_push(const char *name);
void cg_timeline_pop(void);
