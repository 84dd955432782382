/* Globs on kernel names, for kernel_name, kernel_name_exclude and suppressions. */
#pragma once

#include "libguard/support/basics.h"

/* `ns::f` in `void ns::f<int>(int*)`: its start, and in `length` its length. */
const char *cg_kernel_bare_name(const char *demangled, size_t *length);

/* Tries the mangled name, and the demangled one whole, without its return type, without its parameters too, and bare.
 * Either name may be NULL. */
bool cg_kernel_matches(const char *glob, size_t glob_length, const char *mangled, const char *demangled);
/* The same for a list of globs that are separated by commas. */
bool cg_kernel_matches_any(const char *globs, const char *mangled, const char *demangled);
