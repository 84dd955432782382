/* Reduces the unwind information (.eh_frame) of one x86-64 call to a small rule for finding the caller's frame. */
#pragma once

#include "libguard/support/basics.h"

enum cg_rule_kind {
    CG_RULE_OUTERMOST, /* there is no caller, or no unwind information */
    CG_RULE_FROM_SP,
    CG_RULE_FROM_BP,
    CG_RULE_REALIGNED, /* the caller's stack pointer is saved at rbp plus `frame_offset`, and its rbp at rbp */
    CG_RULE_COMPLEX,   /* needs a full unwinder: a signal frame, any other DWARF expression, another CPU */
};

/* The caller's stack pointer is a register plus `frame_offset`, and the return address lies just below it. */
struct cg_rule {
    enum cg_rule_kind kind;
    int32_t frame_offset;
    int32_t bp_offset; /* where rbp is saved, from the caller's stack pointer; 0 if it is unchanged */
};

/* Returns the rule at `return_address`. `*function` gets the start of the function that it is in, or 0. */
struct cg_rule cg_rule_for(uintptr_t return_address, uintptr_t *function);
