/* Works out how many bytes an access touches and how they must be aligned, by its rule in ir/opcodes.def. */
#pragma once

#include "libguard/ptx/checks/state.h"

/* Fills in the size and alignment. False if the instruction's operands make no sense. */
bool ptx_measure_access(const struct ptx_function *function, struct ptx_access *access);
/* The operand that the size depends on, or NULL. */
const struct ptx_operand *ptx_size_operand(const struct ptx_function *function, const struct ptx_access *access);
/* Computes a size that is known only at run time. */
struct ptx_term ptx_emit_size(struct ptx_code *code, const struct ptx_access *access);
