/*
 * Runs the driver's own ptxas, libnvidia-ptxjitcompiler, in a child process and within limits, because on some inputs
 * it crashes or never ends. Unlike cuLinkAddData, that library takes every ptxas option, needs no context, and can
 * assemble a unit as a whole program, as nvcc did.
 */
#pragma once

#include "libguard/image/recipe.h"
#include "libguard/options/options.h"

/* Finds the files to run. Call it once, when the driver is loaded. The options must last. */
void cg_ptxas_init(const struct cg_options *given_options);
/* The assembler's file, whose name has the driver's full version. Empty if there is none. */
const char *cg_ptxas_path(void);

/* Appends to `cubin`. `log` gets the errors, or ptxas's report on each function. `only_kernels` is NULL, or the names
 * of the only kernels to assemble, with commas between them. */
enum cg_skip_reason cg_ptxas_run(const struct cg_input *input, struct cg_target target, unsigned threads,
                                 const char *only_kernels, struct cg_text *cubin, struct cg_text *log);
