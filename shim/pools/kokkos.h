/* The adapter for Kokkos: gives each view its label, and bounds that leave out its header. */
#pragma once

#include "libguard/core/calls/copies.h"

/* Call this before each copy of the program's. */
void cg_kokkos_note_transfer(const struct cg_transfer *transfer);
