/*
 * Answers questions about one value or instruction. A value's "formula" is the instruction that computed it, if that
 * instruction is unguarded and depends on its operands alone, so that it can be repeated elsewhere.
 */
#pragma once

#include "libguard/ptx/ir/function.h"

/* The first operand in a slot (see struct ptx_operand), or NULL. */
const struct ptx_operand *ptx_operand_in(const struct ptx_instruction *instruction, unsigned slot);
/* NULL if the value has no formula. A load of a kernel parameter counts as one. */
const struct ptx_instruction *ptx_formula(const struct ptx_function *function, uint32_t value);
/* Whether it is integer arithmetic modulo a power of two, on registers of the sizes that its types name. */
bool ptx_is_integer_arithmetic(const struct ptx_function *function, const struct ptx_instruction *instruction);
/* The operand's formula if that is integer arithmetic, and otherwise NULL. */
const struct ptx_instruction *ptx_integer_formula(const struct ptx_function *function,
                                                  const struct ptx_operand *operand);
/* Whether an operand is an integer, or a register that was set to one. */
bool ptx_constant_of(const struct ptx_function *function, const struct ptx_operand *operand, int64_t *constant);
