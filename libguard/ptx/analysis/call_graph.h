/* Finds which kinds of kernel can reach each function, through any chain of calls. */
#pragma once

#include "libguard/ptx/ir/module.h"

enum ptx_reached_from {
    FROM_CHECKED = 1 << 0,    /* a kernel that gets checks, or a caller that we can't see */
    FROM_UNCHECKED = 1 << 1,  /* a kernel that gets none */
    FROM_SETMAXNREG = 1 << 2, /* a function whose warps change their register count */
};

/* Sets `reached_from` in every definition. A function counts as reaching itself. */
void ptx_find_reaching_kernels(struct ptx_module *module);
