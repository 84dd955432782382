/* Finds the bounds of the local arrays in a stack frame, which nvcc declares as a single variable. */
#pragma once

#include "libguard/ptx/analysis/facts.h"

void ptx_find_frame_offsets(struct ptx_facts *facts);
/* Whether the instruction takes the address of one variable in the frame. */
bool ptx_selects_frame_array(const struct ptx_function *function, const struct ptx_instruction *instruction);
/* The size of the array behind an ORIGIN_SYMBOL of known size. */
uint64_t ptx_array_size(const struct ptx_facts *facts, struct ptx_origin origin);
