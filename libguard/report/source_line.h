/* Reads the line of source code that a report quotes. */
#pragma once

/* Returns the line without the blanks around it, cut short if it is very long, or NULL. The caller frees it. A relative
 * `path` starts at `folder`. */
char *cg_source_line(const char *folder, const char *path, unsigned line);
