/* Finds the name of a CUDA C++ kernel's parameter in its source, since the binary has none. */
#pragma once

#include "libguard/support/basics.h"

/* `kernel` is demangled, and has `count` parameters. Returns a string to be freed, or NULL if there is any doubt. */
char *cg_argument_name(const char *source, const char *kernel, unsigned parameter, unsigned count);
