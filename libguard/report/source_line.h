/* Reads the line of source code that a report quotes. */
#pragma once

#include "libguard/support/text.h"

/* Returns the whole file, to be freed. It is empty if `path` is NULL, or isn't a regular file that can be read. */
struct cg_text cg_source_text(const char *folder, const char *path);

/* Returns the line without the blanks around it, cut short if it is very long, or NULL. The caller frees it. A relative
 * `path` starts at `folder`. */
char *cg_source_line(const char *folder, const char *path, unsigned line);
