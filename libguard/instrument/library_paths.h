/* Tells the user's own source files from library headers, so that reports show the user's line. */
#pragma once

#include "libguard/support/basics.h"

bool cg_is_library_path(const char *path);
/* Those of Kokkos and RAJA, which are library paths too. Stored suppressions may name one as a finding's file. */
bool cg_is_portability_layer_path(const char *path);
