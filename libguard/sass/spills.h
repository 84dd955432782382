/* Finds the "slots": the words of the stack frame in which ptxas keeps registers. The program has no pointer to them.
 */
#pragma once

#include "libguard/sass/flow.h"

#define SASS_MAX_SLOTS 256U

struct sass_slots {
    int32_t first_offset; /* from the stack pointer */
    unsigned count;       /* 0 if the cubin names no spills */
    bool change_in_subroutines;
};

/* What an instruction does with the slots. */
struct sass_slot_access {
    unsigned first, count; /* the slots that it reads or writes */
    bool is_store;
    bool is_exact; /* each of those slots is copied whole, from or to one register */
};

struct sass_slots sass_find_slots(const struct sass_function *function);
struct sass_slot_access sass_slot_access_of(const struct sass_function *function, const struct sass_slots *slots,
                                            const struct sass_instruction *instruction);
