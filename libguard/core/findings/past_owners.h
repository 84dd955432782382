/* A launch that brings its bounds may have seen an old table. So the host says what a true one would have shown. */
#pragma once

#include "libguard/core/findings/failed_checks.h"

/* The live piece, or else the live allocation, that had this address at that launch, in its bytes or in a guard zone.
 * It is all zeros if there was none. */
struct cg_past_block cg_owner_at(uint64_t address, cg_tick launched);
/* For a failed check whose pointer is in no object of its launch's list (see instrument/twin.h). Gives the record the
 * bounds to blame, and returns whether the access is bad. If it isn't, the kernel gets the table from now on. */
bool cg_judge_without_list(const struct cg_failed_check *check, struct cg_device_record *record);
