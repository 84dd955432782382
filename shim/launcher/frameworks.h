/* Settings that let the library see each array, and the PTX, of Python frameworks. */
#pragma once

#include "libguard/options/options.h"

/* Changes this process's environment, for the program to inherit. Nothing that the user set is overridden.
 * `library_folder` holds libcudaguard.so and, beside it, the folder cudaguard-python. */
void cg_frameworks_arrange(const struct cg_options *options, const char *library_folder);
