/*
 * Where a kernel's parameters lie. The driver describes one at a time, and refuses an index past the last, which
 * debuggers and the driver's log show as an error of the program's. So their number is found out first.
 */
#pragma once

#include "libguard/modules/module.h"

#define CG_UNKNOWN_COUNT SIZE_MAX

/* Notes how many parameters each kernel of a cubin has, for a module that may not get units. */
void cg_parameters_count_in_cubin(struct cg_map *counts, struct cg_bytes bytes);
/* CG_UNKNOWN_COUNT if we haven't read the kernel's code. Hold the modules' lock. */
size_t cg_parameters_count(struct cg_module *module, const char *name);
/* Empty if the driver is too old to tell, or memory is short. */
cg_parameters cg_parameters_read(CUfunction function, bool is_library_kernel, size_t count);
