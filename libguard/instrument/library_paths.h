/* Tells the user's own source files from library headers, so that reports show the user's line. */
#pragma once

#include "libguard/support/basics.h"

bool cg_is_library_path(const char *path);
