/* Finds the registers whose values the program still needs. */
#pragma once

#include "libguard/sass/flow.h"

/* A set for each instruction, of those that are live just before it. NULL when out of memory; the caller frees it. */
struct sass_set *sass_find_live(const struct sass_function *function);
