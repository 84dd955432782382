/*
 * The driver's own ptxas, libnvidia-ptxjitcompiler, through the PTX Compiler API that it exports. Unlike cuLinkAddData
 * it takes every ptxas option, needs no context, and can assemble a unit as a whole program, as nvcc did.
 */
#pragma once

#include "libguard/image/recipe.h"

/* Looks beside the loaded driver. This takes the loader's lock, which is unsafe in the middle of a module load: the
 * runtime holds a lock then that a library's constructor may be waiting for. */
void cg_ptx_compiler_open(void);
bool cg_ptx_compiler_present(void);
/* The driver's file, whose name has its full version. Empty if unknown. */
const char *cg_driver_path(void);

/* Appends to `cubin`. `log` gets the errors or, for an optimised whole program, ptxas's report on each function. */
bool cg_ptx_compile(const struct cg_input *input, struct cg_target target, struct cg_text *cubin, struct cg_text *log);
