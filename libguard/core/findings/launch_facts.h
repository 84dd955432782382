/* Not every record names its launch, so a finding states only what holds for all that it may have come from. */
#pragma once

#include "kernels/checks_abi.h"
#include "libguard/core/state/launch_log.h"

/* Fills in `finding->launch`, and drops the allocation's tensor if that is in doubt. `likeliest` is the launch that the
 * finding names. `is_in_kernel` is false if the access is in a device function, which other kernels may call too. */
void cg_add_launch_facts(struct cg_finding *finding, const struct cg_device_record *record,
                         struct cg_launch_cursor likeliest, bool is_in_kernel);
