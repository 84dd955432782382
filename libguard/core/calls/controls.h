/* What the program can ask of us through cudaguard.h and the Python package. */
#pragma once

#include "libguard/support/basics.h"

/* Sweeps every context that had work, waiting for that work first, and reports what it finds. */
void cg_runtime_sweep_now(void);
/* While pauses outnumber resumes, findings are dropped. Both first report what is already due. */
void cg_runtime_pause(void);
void cg_runtime_resume(void);
/* False if no live buffer holds `address`. */
bool cg_runtime_name_buffer(uint64_t address, const char *name);
/* Names a pool that we can't see into, for the summary. `description` lasts until the process ends. */
void cg_runtime_note_opaque_pool(const char *description);
