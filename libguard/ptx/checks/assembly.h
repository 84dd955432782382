/* Chooses, for each function, the form of our code that ptxas assembles correctly and well. Terms are in state.h. */
#pragma once

#include "libguard/ptx/checks/state.h"

/* `registers` is how many the original kernel uses; 0 if that is unknown, or for a device function. */
enum ptx_calling ptx_choose_calling(const struct ptx_function *function, unsigned registers);
/* For CALLING_INLINE: whether each block must have inline checks. The others have registers enough for a call. */
const bool *ptx_find_inline_blocks(const struct ptx_function *function);
/* The .maxnreg that keeps a kernel's occupancy, or 0 to add none. */
unsigned ptx_register_cap(const struct ptx_definition *kernel, unsigned registers, unsigned arch);
/* Whether to tell ptxas how often each block runs, once the checks are planned. */
bool ptx_wants_frequencies(const struct ptx_checks *checks);
