/*
 * The runtime checks a copy to or from a variable itself, and a bad one never reaches the driver. What we do see is
 * that it asks for the variable's address and size, from within cudaMemcpyToSymbol or its kin, and then copies nothing.
 */
#pragma once

#include "libguard/core/state/span.h"
#include "libguard/stack/stack.h"

void cg_symbol_looked_up(uint64_t address, cg_stack_id stack);
/* This thread has gone on to other work, which copies these spans, if any. */
void cg_symbol_lookups_end(const struct cg_span *spans, size_t count);
