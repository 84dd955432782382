/* The life of the library in one process. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/options/options.h"

/* From the library's constructor: reads CUDAGUARD_OPTIONS and sets the exit and fork handlers. Safe to repeat. */
void cg_runtime_load(void);
/* At the first use of CUDA. `driver` lasts until the process ends. False if another thread was first. */
bool cg_runtime_start(const struct cg_driver *driver);
/* Started, not finished, and not in a child that was forked after the start. */
bool cg_runtime_active(void);
const struct cg_options *cg_runtime_options(void);
/* Whether cg_runtime_start may still be called. */
bool cg_runtime_is_waiting(void);
bool cg_runtime_is_over(void);

/* Brackets everything that calls the core. False if this thread is already inside, or the library isn't active. */
bool cg_runtime_enter(void);
/* `result` is what the program is about to be told. A fault is reported here, and halt_on_error takes effect. */
void cg_runtime_leave(CUresult result);
/* Makes the last checks and writes the summary before an _exit. Safe in a signal handler, and after fork or vfork. */
void cg_runtime_end_suddenly(int status);
