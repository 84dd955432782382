/*
 * The driver sizes each thread's stack to the kernel, unless the kernel is recursive or calls through pointers. Then
 * the context's limit decides, and since checks make frames larger, a depth that fitted would overflow. So the limit is
 * raised in proportion, and the program goes on seeing its own value.
 */
#pragma once

#include "libguard/image/cubin.h"

#include <cuda.h>

/* The percentage to scale the limit by, or 0 if no kernel depends on it. `report` is the log of cg_assemble. */
unsigned cg_stack_growth(const cg_cubin_names *original, const cg_cubin_names *rebuilt, const char *report);

/* These three are about the current context. The first call with a larger growth waits for the device, so it mustn't
 * come during a capture. */
void cg_stack_limit_raise(unsigned growth);
void cg_stack_limit_was_set(void);
size_t cg_stack_limit_as_asked(size_t actual);

void cg_stack_limit_forget(CUcontext context);
