/* Stubs save registers below the stack pointer, so a function is patched only if that register can be trusted. */
#pragma once

#include "libguard/sass/flow.h"

/* Whether the register holds the stack pointer at the instruction with this index, and at all later ones. */
bool sass_has_stack_from(const struct sass_function *function, uint32_t index);
