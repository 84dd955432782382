/* Lists the arrays whose addresses a kernel stores in memory. If there are any, origins must be found again. */
#pragma once

#include "libguard/ptx/analysis/facts.h"

bool ptx_find_stored_arrays(struct ptx_facts *facts);
