/* Adds the checks of the option init_check to a function. instrument/uses.h defines marks and uses. */
#pragma once

#include "libguard/ptx/checks/state.h"

/* Call this after ptx_emit_checks(), and before roots are carried. False if the function can have no such checks. */
bool ptx_emit_marks(struct ptx_checks *checks);
