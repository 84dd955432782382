/* Sets the environment variables through which the program and its descendants get the library and its options. */
#pragma once

#include "libguard/options/options.h"

/* Changes this process's environment so that every program started from it is guarded. Says why if it can't. */
bool cg_environment_arrange(const char *settings, const struct cg_options *options);
