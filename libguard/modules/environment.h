/* What cg_modules_init was given. Both are NULL until then. */
#pragma once

#include "libguard/modules/modules.h"

extern const struct cg_driver *cg_modules_driver;
extern const struct cg_options *cg_modules_options;

/* NULL if there is none. */
CUcontext cg_modules_current_context(void);
