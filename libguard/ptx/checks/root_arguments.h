/* Adds arguments to calls, so that the callee gets each pointer's root (see analysis/calls.h). */
#pragma once

#include "libguard/ptx/checks/state.h"

#define PTX_CLONE_SUFFIX "$cudaguard"

void ptx_pass_roots(struct ptx_checks *checks);
