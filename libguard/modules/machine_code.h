/* Decides when machine code gets checks, and adds them where PTX couldn't. */
#pragma once

#include "libguard/modules/build.h"

/* Turns a recipe into one for patching its machine code, if `reason` and the options call for that. Returns the reason
 * that then remains. */
enum cg_skip_reason cg_recipe_choose_instrumenter(struct cg_recipe *recipe, enum cg_skip_reason reason,
                                                  const struct cg_options *options);
/* As cg_build_make, but with either instrumenter, or each for some of the kernels. */
enum cg_skip_reason cg_build_with_checks(struct cg_build *build, const struct cg_recipe *recipe, unsigned first_unit,
                                         struct cg_text *log);
