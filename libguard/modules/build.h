/* Builds a module's machine code with checks in it, from its PTX, for one architecture. */
#pragma once

#include "libguard/modules/rewriting.h"

struct cg_build {
    struct cg_text cubin;
    cg_units units;        /* the sites and functions; the PTX text has been freed */
    unsigned stack_growth; /* the percentage by which to scale the stack limit, or 0 */
};

/* The units are numbered from `first_unit`. After a failure the build is empty. `log` says why, or why
 * some kernels were left without checks. */
enum cg_skip_reason cg_build_make(struct cg_build *build, const struct cg_recipe *recipe, unsigned first_unit,
                                  struct cg_text *log);
void cg_build_free(struct cg_build *build);
