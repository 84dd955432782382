/* Turns the record of a failed check into a finding: names the buffer and the launch, or drops a stale record. */
#pragma once

#include "libguard/core/state/context.h"

void cg_access_report(struct cg_context *context, const struct cg_device_record *record);
/* After a fault: reports the last access to unknown memory, if a kernel that may have been running made one. */
bool cg_access_report_suspect(struct cg_context *context, bool only_if_freed);
