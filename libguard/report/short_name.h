/* Shortens the names of template instances, which in Thrust or PyTorch run to thousands of characters. */
#pragma once

#include "libguard/support/text.h"

/* Appends a demangled name without its parameters, and with as much of its template arguments as fits in `room` bytes.
 * The result is longer than that only if the name is, even with no arguments. */
void cg_add_short_name(struct cg_text *text, const char *name, size_t room);
