/* Assembles and links PTX into one cubin. That is done before the load, so that the original can replace a failure. */
#pragma once

#include "libguard/image/recipe.h"

/* Uses `inputs` in place of the recipe's own. Fills `cubin`, and `log` as cg_ptx_compile does. */
bool cg_assemble(const struct cg_recipe *recipe, const cg_inputs *inputs, struct cg_text *cubin, struct cg_text *log);
