/*
 * Makes a cubin of one kernel out of a large one, so that only the kernels that a program launches need patching. The
 * new cubin is loaded beside the original, and uses the original's variables.
 */
#pragma once

#include "libguard/instrument/skip_reason.h"
#include "libguard/support/bytes.h"

/* Whether each kernel would work as it does in the whole: it shares no function, no constant that can change, and no
 * large variable. */
bool cg_sass_can_extract(struct cg_bytes bytes);
enum cg_skip_reason cg_sass_extract(struct cg_bytes bytes, const char *kernel, struct cg_text *out);
/* Makes the cubin's code use the variables at the addresses that `find` gives, which is 0 if it fails. */
enum cg_skip_reason cg_sass_bind_variables(struct cg_text *text, uint64_t (*find)(void *user, const char *name),
                                           void *user);
