/*
 * Finds the accesses that init_check tests. A stub has no registers in which to follow marks (see instrument/uses.h),
 * so it tests memory before the access, and only where every way on from there leads to a use.
 */
#pragma once

#include "libguard/sass/flow.h"

/* 1 + the number of the last word that the access is sure to use, or 0. Only its first `size` bytes count. */
unsigned sass_used_word(const struct sass_function *function, const struct sass_block *block, uint32_t index,
                        unsigned size);
/* Whether a later load could find other values in memory after this instruction than before it. */
bool sass_lets_memory_change(const struct sass_instruction *instruction);
