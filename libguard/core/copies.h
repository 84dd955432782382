/* Range checks for the host's copies and fills. */
#pragma once

#include "libguard/support/access.h"
#include "libguard/support/basics.h"

/* Reports a range that leaves its buffer or lies in a freed one. False if the driver would refuse it bare, and
 * wouldn't notice because of our padding or quarantine. Call with no lock of the core held. */
bool cg_range_check(const char *api, enum cg_access access, uint64_t address, uint64_t size);
