/* Gives an access in a library function the source line from which the user calls that function. */
#pragma once

#include "libguard/ptx/checks/exact_check.h"
#include "libguard/ptx/ir/function.h"

void ptx_note_call(struct ptx_exact_check *exact_check, const struct ptx_function *function,
                   const struct ptx_instruction *call, uint32_t callee);
void ptx_use_caller_lines(struct ptx_exact_check *exact_check, const struct ptx_module *module);
