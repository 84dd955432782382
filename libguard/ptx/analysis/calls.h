/*
 * Facts about calls. A function gets the root (see facts.h) of each pointer-sized parameter in hidden parameters. If it
 * has callers that we can't rewrite, it keeps its signature, and the calls that we see go to a clone of it.
 */
#pragma once

#include "libguard/ptx/ir/function.h"

/* How this module calls a function. */
struct ptx_convention {
    uint64_t with_roots; /* a bit for each parameter whose root is passed too */
    bool has_clone;
};

struct ptx_convention ptx_convention_of(const struct ptx_module *module, uint32_t name);
bool ptx_has_unseen_callers(const struct ptx_module *module, const struct ptx_definition *definition);
bool ptx_may_be_replaced(const struct ptx_module *module, const struct ptx_definition *definition);
/* The parameter's number, if the instruction loads one that comes with a root; otherwise PTX_NONE. */
uint32_t ptx_parameter_with_root(const struct ptx_function *function, const struct ptx_instruction *instruction);
/* What the call passes as `argument`, or NULL if we can't tell. */
const struct ptx_operand *ptx_passed_value(const struct ptx_function *function, uint32_t call,
                                           const struct ptx_operand *argument);
/* The function whose result the instruction `load` reads just after calling it, or NULL. */
const struct ptx_definition *ptx_callee_behind(const struct ptx_function *function, uint32_t load);
