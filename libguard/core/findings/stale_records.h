/* The device may see an older or newer table than its launch deserves. See "Ticks" in docs/architecture.md. */
#pragma once

#include "libguard/core/findings/failed_checks.h"

/* Whether a check that failed by the table may have passed by the bounds that were true at its launch. */
bool cg_check_is_in_doubt(const struct cg_failed_check *check);
