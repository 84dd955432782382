/* Calls the driver for `cudaguard doctor`. The driver is loaded at run time, so the launcher starts without one. */
#pragma once

#include "libguard/support/basics.h"

#include <cuda.h>
#include <dlfcn.h>

#define CG_DRIVER_LIBRARY "libcuda.so.1"

/* The extra macro lets cuda.h rename a function first, as to cuMemAlloc_v2, so the symbol matches its prototype. */
#define CG_SYMBOL_NAME(name) #name
#define CG_CALL_DRIVER(driver, name, ...)                                                                        \
    (dlsym(driver, CG_SYMBOL_NAME(name)) ? ((__typeof__(&name))dlsym(driver, CG_SYMBOL_NAME(name)))(__VA_ARGS__) \
                                         : CUDA_ERROR_NOT_FOUND)

const char *cg_driver_error_name(void *driver, CUresult result);

/* Reads the last of five floats in a kernel or, with `overrun`, the one after it. Returns an exit status. */
int cg_planted_bug_run(bool overrun);
