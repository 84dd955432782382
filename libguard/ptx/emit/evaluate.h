/*
 * Gets the program's values at the point where a check needs them. A value that exists there is read from a snapshot
 * (see code.h). One that the program computes later is computed early, by repeating its formula (see ir/values.h).
 */
#pragma once

#include "libguard/ptx/emit/code.h"

/* The question whether values can be had at `point`. */
struct ptx_search {
    const struct ptx_function *function;
    struct ptx_point point;
    /* Called for a value that doesn't exist yet and has no formula; true promises to supply it. May be NULL. */
    bool (*provide)(void *context, uint32_t value);
    void *context;
};

/* Whether the operand's value exists at the point, or a few pure instructions can compute it there. */
bool ptx_can_evaluate(const struct ptx_search *search, const struct ptx_operand *operand);
/* For an address [base+8], this gives the base. `bits` is the size for a constant, symbol or special register. */
struct ptx_term ptx_evaluate(struct ptx_code *code, const struct ptx_operand *operand, unsigned bits);
/* A new register that starts as `initial`, and stands for `value` until ptx_forget_computed(). */
struct ptx_term ptx_bind(struct ptx_code *code, uint32_t value, struct ptx_term initial);
/* Emits a simple instruction again. Its result stands for the original's until ptx_forget_computed(). */
struct ptx_term ptx_recompute(struct ptx_code *code, const struct ptx_instruction *instruction);
/* Emits a simple instruction here, and removes it from its original place. */
void ptx_move_instruction(struct ptx_code *code, uint32_t instruction);
/* Writes to the program's own register that holds `value`. */
void ptx_set_register(struct ptx_code *code, uint32_t value, struct ptx_term source);
