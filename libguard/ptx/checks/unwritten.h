/* Adds the two device functions of unwritten.ptx to a module, and writes the calls to them. */
#pragma once

#include "libguard/ptx/checks/state.h"

/* Gives the ticket. `load` is the site, shifted by UNWRITTEN_SITE_SHIFT, plus the bytes loaded; or 0 for no load. */
struct ptx_term ptx_call_confirm(struct ptx_checks *checks, struct ptx_term address, struct ptx_root root,
                                 struct ptx_term load);
/* `type` is CG_RECORD_ERROR, or CG_RECORD_WARNING, which is written only for a load from global memory. */
void ptx_call_report(struct ptx_checks *checks, struct ptx_term mark, struct ptx_term type);
/* This text must follow the exact check's declarations, and precede the module's functions. */
void ptx_define_unwritten(const struct ptx_exact_check *exact_check, struct cg_text *output);
