/* Our NVTX domain. The ranges are declared in report.h. */
#pragma once

#include "libguard/support/basics.h"

/* Loads the profiler's library if there is one, so call it with no lock held. True under a profiler. */
bool cg_timeline_start(void);
/* A profiler doesn't follow a fork. */
void cg_timeline_stop(void);
void cg_timeline_mark(const char *text, bool warning);
