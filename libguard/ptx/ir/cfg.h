/* Builds a function's control flow graph: its basic blocks, their dominators, and its loops. */
#pragma once

#include "libguard/ptx/ir/function.h"

void ptx_build_cfg(struct ptx_function *function);
/* Whether every path to the block `below` passes through the block `above`. */
bool ptx_dominates(const struct ptx_function *function, uint32_t above, uint32_t below);
/* Whether every path to `later` passes `earlier`. */
bool ptx_precedes(const struct ptx_function *function, struct ptx_point earlier, struct ptx_point later);
/* The last point in a block at which code can be added: before its final branch, if it has one. */
struct ptx_point ptx_end_of(const struct ptx_function *function, uint32_t block);
/* Finds the predicate under which `from` goes on to `to`, or OPERAND_OTHER if it always does. False if unknown. */
bool ptx_edge_condition(const struct ptx_function *function, uint32_t from, uint32_t to, struct ptx_operand *condition);
bool ptx_loop_contains(const struct ptx_function *function, uint32_t loop, uint32_t block);
