/* Lists of the driver's JIT options, and the ptxas options that they stand for. */
#pragma once

#include "libguard/image/ptxas_options.h"

#include <cuda.h>

#define CG_JIT_OPTION_LIMIT 64

/* The arrays that the program passed to the driver. */
struct cg_jit_options {
    unsigned count;
    CUjit_option *names;
    void **values;
};

/* A list that we own, and that the driver may write to. */
struct cg_jit_list {
    unsigned count;
    CUjit_option names[CG_JIT_OPTION_LIMIT];
    void *values[CG_JIT_OPTION_LIMIT];
};

/* False if there are too many, or an array is missing. */
bool cg_jit_list_copy(struct cg_jit_list *list, const struct cg_jit_options *options);
void cg_jit_list_add(struct cg_jit_list *list, CUjit_option name, uintptr_t value);
bool cg_jit_list_has(const struct cg_jit_list *list, CUjit_option name);

void cg_jit_to_ptxas(const struct cg_jit_list *list, struct cg_ptxas_options *options);
