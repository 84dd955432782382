/* The driver and the options that this folder works with. Both are NULL until cg_modules_init is called. */
#pragma once

#include "libguard/modules/modules.h"

extern const struct cg_driver *cg_modules_driver;
extern const struct cg_options *cg_modules_options;

/* Returns NULL if this thread has no current context. */
CUcontext cg_modules_current_context(void);
