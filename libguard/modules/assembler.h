/* Turns PTX into one loadable cubin, now, so that a failure is known while the original can still be loaded. */
#pragma once

#include "libguard/image/recipe.h"

/* `inputs` stand in for the recipe's own. Fills `cubin`, and `log` as cg_ptx_compile does. */
bool cg_assemble(const struct cg_recipe *recipe, const cg_inputs *inputs, struct cg_text *cubin, struct cg_text *log);
