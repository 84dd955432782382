/* When the device faults, the context dies and says nothing more. This names the launch that was running. */
#pragma once

#include "libguard/core/state/context.h"

/* These two need no lock. */
bool cg_is_memory_fault(CUresult result);
/* Whether the context is unusable from now on, for that or any other reason. */
bool cg_is_fatal(CUresult result);

/* Once a context. Reports nothing where a failed check has already told the story. */
void cg_fault_report(struct cg_context *context, CUresult result);
