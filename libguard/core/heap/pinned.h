/* Pinned host buffers. Each keeps the driver's own address, and gets a guard zone behind it. These take the lock. */
#pragma once

#include "libguard/support/basics.h"

/* How much to ask the driver for. `flags` are those of cuMemHostAlloc. */
uint64_t cg_pinned_raw_size(uint64_t size, unsigned flags);
void cg_pinned_add(uint64_t address, uint64_t size, uint64_t raw_size);
