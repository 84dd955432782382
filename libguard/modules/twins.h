/* The handles of the kernels' twins (see instrument/twin.h), which the program must never be given. Thread-safe. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* The twin of a CUfunction or a CUkernel, as a handle of the same type, or NULL. The driver loads a CUfunction that it
 * is asked for, so the first call may wait for the GPU. */
CUfunction cg_twin_of(CUfunction function);
/* The same for a handle that a hook has just reported, where only that loading is wanted. */
void cg_twin_load(CUfunction function);
bool cg_is_twin(CUfunction function);
/* The program's own kernel if this is a twin, and else `function`. */
CUfunction cg_without_twin(CUfunction function);

/* Whether a module or library has twins. If so, the two functions below answer in place of the driver. */
bool cg_has_twins(const void *module);
/* Each writes up to `room` of the program's own handles, and how many there are in all. */
CUresult cg_list_functions(CUmodule module, CUfunction *functions, unsigned room, unsigned *count);
CUresult cg_list_kernels(CUlibrary library, CUkernel *kernels, unsigned room, unsigned *count);
