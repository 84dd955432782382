/* Writes the part of a stub that runs when its filter has failed: it calls the exact check for each access. */
#pragma once

#include "libguard/sass/bounds.h"

/* Where a function's routines start, and how long to wait for its slowest instruction before saving a register. */
struct sass_routines {
    size_t save, restore, exact_check;
    int32_t latency;
};

struct sass_routines sass_emit_routines(struct sass_code *code, const struct sass_function *function);
/* The plan's accesses have the sites from `first_site` on. All registers end as they were. */
void sass_emit_exact_calls(struct sass_code *code, const struct sass_copy *copy, const struct sass_routines *routines,
                           const struct sass_plan *plan, const struct sass_checkpoint *checkpoint, uint32_t first_site);
