/* Checks the host's side of a copy. Only AddressSanitizer knows the bounds of ordinary host memory, and it can't see
 * what the driver does there, so we ask it. */
#pragma once

#include "libguard/core/state/span.h"
#include "libguard/stack/stack.h"

/* Reports a span that touches host memory which AddressSanitizer forbids, and returns whether it did. Without
 * AddressSanitizer in the process it does nothing. Needs the lock. */
bool cg_host_range_check(const char *api, struct cg_span span, cg_stack_id stack);
