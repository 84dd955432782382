/* Parses the body of one function, and builds its control flow graph and its SSA form. */
#pragma once

#include "libguard/ptx/ir/function.h"

/* The function's own variables stay in scope, as its operands refer to them. The caller ends with ptx_leave_scope(). */
void ptx_parse_function(struct ptx_function *function, struct ptx_module *module,
                        const struct ptx_definition *definition);
