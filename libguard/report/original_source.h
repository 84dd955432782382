/* torch.compile copies a user's Triton kernel into its cache, and compiles the copy. This finds the original. */
#pragma once

#include "libguard/report/details.h"

/* If the finding's line is in such a copy, and the original still has the same text, moves the finding there. */
void cg_details_find_original(struct cg_details *details);
