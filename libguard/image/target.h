/* GPU architectures, and which code runs on which. */
#pragma once

#include "libguard/support/bytes.h"

struct cg_target {
    unsigned arch; /* such as 90; 0 if unknown */
    char variant;  /* 'a' for this architecture alone, 'f' for its family, or 0 */
};

struct cg_target_name {
    char text[24];
};

/* Such as "sm_90a". */
struct cg_target_name cg_target_name(struct cg_target target);

bool cg_machine_code_runs_on(struct cg_target code, unsigned gpu);
bool cg_ptx_runs_on(struct cg_target ptx, unsigned gpu);

/* Returns what follows any white space and comments at the start of PTX text. */
struct cg_bytes cg_ptx_skip_blanks(struct cg_bytes text);
/* What follows a directive in the header of PTX text, such as "sm_90, debug" for ".target", up to the end of the text.
 * No bytes if the text doesn't start as PTX does. */
struct cg_bytes cg_ptx_header_value(struct cg_bytes ptx, const char *directive);
struct cg_target cg_ptx_target(struct cg_bytes ptx);
