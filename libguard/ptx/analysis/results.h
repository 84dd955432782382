/* Finds the functions that return an offset from one of their parameters, or from a variable. */
#pragma once

#include "libguard/ptx/ir/module.h"

void ptx_find_result_roots(struct ptx_module *module);
