/* Writes the quick tests in a stub. A "filter" may fail for a good access, but never passes a bad one. */
#pragma once

#include "libguard/sass/bounds.h"
#include "libguard/sass/scratch.h"

struct sass_filter {
    struct sass_code *code;
    const struct sass_copy *copy;
    const struct sass_plan *plan;
    const struct sass_room *room;
    const struct sass_checkpoint *checkpoint;
    struct sass_scratch scratch;
};

/* Says in `filter->scratch` what the checkpoint's filter needs. */
void sass_ask_for_scratch(struct sass_filter *filter);
/* Returns a predicate that is true in all the threads that are here, if the filter has failed in any. */
unsigned sass_emit_filter(const struct sass_filter *filter);
