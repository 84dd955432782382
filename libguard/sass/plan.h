/* Decides where a function's accesses are checked. groups.h has the terms. */
#pragma once

#include "libguard/sass/groups.h"

/* Stubs will take their registers from `usable`. The caller frees the plan, whatever the outcome. */
enum cg_skip_reason sass_plan_checks(struct sass_plan *plan, const struct sass_function *function,
                                     const struct sass_set *usable);
void sass_plan_free(struct sass_plan *plan);
