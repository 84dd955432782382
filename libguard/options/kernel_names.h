/* Matches globs against kernel names, for the options kernel_name and kernel_name_exclude, and for suppressions. */
#pragma once

#include "libguard/support/basics.h"

/* Finds the bare name, such as `ns::f` in `void ns::f<int>(int*)`. Returns its start, and stores its length. */
const char *cg_kernel_bare_name(const char *demangled, size_t *length);
/* The length of a demangled name without its parameters, but with its template arguments. */
size_t cg_kernel_instance_length(const char *name);

/* Whether the glob matches the mangled name, or the demangled one: whole, without its return type, also without its
 * parameters, or bare. Either name may be NULL. */
bool cg_kernel_matches(const char *glob, size_t glob_length, const char *mangled, const char *demangled);
/* The same for a list of globs that are separated by commas. */
bool cg_kernel_matches_any(const char *globs, const char *mangled, const char *demangled);
