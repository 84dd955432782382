/* Assembles and links PTX into one cubin. That is done before the load, so that the original can replace a failure. */
#pragma once

#include "libguard/image/recipe.h"

/* Uses `inputs` in place of the recipe's own. `log` gets the errors or, for an optimised whole program, ptxas's report
 * on each function. After a failure, `*failed_input` is the index of the input at fault, or their count if it was the
 * link that failed. */
enum cg_skip_reason cg_assemble(const struct cg_recipe *recipe, const cg_inputs *inputs, struct cg_text *cubin,
                                struct cg_text *log, size_t *failed_input);
