/* Which module, and which kernel in it, each of the driver's handles stands for. The hooks report the handles that the
 * program is given; cg_kernel_of asks the driver about any other. */
#pragma once

#include "libguard/modules/modules.h"

/* Takes `module`, which was just loaded as `handle`. False, leaving it to the caller, when out of memory. */
bool cg_handles_add_module(struct cg_module *module, void *handle);
/* Call the first before unloading a CUmodule or CUlibrary, and the second afterwards. The driver may give the handle to
 * another thread's load in between, and the load's number keeps that new module from being forgotten. */
uint64_t cg_handles_load_number(const void *handle);
void cg_handles_forget_module(const void *handle, uint64_t load_number);

void cg_handles_add_module_of_library(CUmodule module, CUlibrary library);
void cg_handles_add_function(CUfunction function, CUmodule module, const char *name);
void cg_handles_add_kernel(CUkernel kernel, CUlibrary library, const char *name);
/* Adds the kernels that cuLibraryEnumerateKernels wrote to an array of `room` items. */
void cg_handles_add_kernels(const CUkernel *kernels, unsigned room, CUlibrary library);
void cg_handles_add_function_of_kernel(CUfunction function, CUkernel kernel);

/* Counts the different kernels that cg_kernel_of was asked about, so it grows only when a new one is launched. */
uint64_t cg_kernels_seen(void);
