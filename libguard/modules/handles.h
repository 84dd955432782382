/* Which module, and which kernel in it, each of the driver's handles stands for. The hooks report the handles that the
 * program is given; cg_kernel_of asks the driver about any other. */
#pragma once

#include "libguard/modules/modules.h"

/* Takes `module`, which was just loaded as `handle`. False, leaving it to the caller, when out of memory. */
bool cg_handles_add_module(struct cg_module *module, void *handle);
/* Around the unloading of a CUmodule or CUlibrary. Its handle may come again at once in another thread, so the second
 * forgets only the load that the first found. */
uint64_t cg_handles_load_number(const void *handle);
void cg_handles_forget_module(const void *handle, uint64_t load_number);

void cg_handles_add_module_of_library(CUmodule module, CUlibrary library);
void cg_handles_add_function(CUfunction function, CUmodule module, const char *name);
void cg_handles_add_kernel(CUkernel kernel, CUlibrary library, const char *name);
/* After an enumeration into an array with this much room. */
void cg_handles_add_kernels(const CUkernel *kernels, unsigned room, CUlibrary library);
void cg_handles_add_function_of_kernel(CUfunction function, CUkernel kernel);

/* How many different kernels cg_kernel_of has been asked about: it stands still while nothing new is launched. */
uint64_t cg_kernels_seen(void);
