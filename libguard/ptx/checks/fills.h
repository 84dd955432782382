/* Fills a function's shared and local arrays with the pattern of unwritten memory, before its first instruction. */
#pragma once

#include "libguard/ptx/checks/state.h"

/* `tested_spaces` has a bit for each enum ptx_space whose loads are tested. Arrays that none can reach are left. */
void ptx_fill_arrays(struct ptx_checks *checks, unsigned tested_spaces);
