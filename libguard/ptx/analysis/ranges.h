/* Finds the range and alignment of each integer, and of each pointer's offset from its root (see facts.h). */
#pragma once

#include "libguard/ptx/analysis/provenance.h"

void ptx_find_ranges(struct ptx_facts *facts);
/* The range of an operand's offset from the root of `origin`, or of the operand itself if that has no root. */
struct ptx_range ptx_range_of(const struct ptx_facts *facts, const struct ptx_operand *operand,
                              struct ptx_origin origin, unsigned bits);
/* The same for an address, but only while `block` runs, so that the branches which lead there narrow it. */
struct ptx_range ptx_range_in_block(const struct ptx_facts *facts, uint32_t block, const struct ptx_operand *operand,
                                    struct ptx_origin origin);
/* Whether an `or` with a constant only sets bits that were clear, and so is really an addition. */
bool ptx_or_adds(const struct ptx_facts *facts, const struct ptx_instruction *instruction);
