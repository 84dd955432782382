/* Finds the global variables whose address goes where its root can't be followed, so that the table must know them. */
#pragma once

#include "libguard/ptx/analysis/provenance.h"

/* Sets `escapes` in the names of those that this function stores, or passes to another. */
void ptx_find_escapes(const struct ptx_facts *facts);
