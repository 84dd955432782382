/* Numbers the values that each register takes (SSA form, see function.h). The PTX itself is not changed. */
#pragma once

#include "libguard/ptx/ir/function.h"

void ptx_build_ssa(struct ptx_function *function);
