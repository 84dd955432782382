/* A load from constant memory can't fault, so ptxas may run it before the test that the source code puts first. */
#pragma once

#include "libguard/sass/flow.h"

/* Whether the program is sure to want what the instruction at `index` loads: within its block, and under no further
 * condition, the value goes into another access or into what a loop accumulates. */
bool sass_is_surely_used(const struct sass_function *function, const struct sass_block *block, uint32_t index);
