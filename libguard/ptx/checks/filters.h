/* Writes the checks that plan.h has placed: each is a filter and, for when that fails, the exact checks. */
#pragma once

#include "libguard/ptx/checks/state.h"

void ptx_emit_checks(struct ptx_checks *checks);
