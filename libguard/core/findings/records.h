/* Turns what the device has written into findings. Calls nothing in the driver, so it works after a fault. */
#pragma once

#include "libguard/core/state/context.h"

void cg_records_read(struct cg_context *context);

/* A failed check in a rewritten kernel. */
void cg_access_report(struct cg_context *context, const struct cg_device_record *record);
/* After a fault: reports the last access to unknown memory, if a kernel that may have been running made one. */
bool cg_access_report_suspect(struct cg_context *context, bool only_if_freed);

/* Damaged canaries. They are reported together, as one overflow may have crossed several zones. */
void cg_damage_note(struct cg_context *context, const struct cg_device_record *record);
void cg_damage_report(struct cg_context *context);
