/* Tells whether a function has a loop that ptxas may find to be unreachable. */
#pragma once

#include "libguard/ptx/ir/function.h"

bool ptx_may_have_dead_loop(const struct ptx_function *function);
