/* Matches shell-style patterns against names. */
#pragma once

#include "libguard/support/basics.h"

/* `*` matches any run of bytes, `?` any one, `[a-z]` and `[!a-z]` one of a set, and `\` makes the next byte plain.
 * Unlike fnmatch, this needs no final NUL, ignores the program's locale and never allocates. */
bool cg_glob_matches(const char *glob, size_t glob_length, const char *name, size_t name_length);
