#pragma once

/* That line of the file, without the blanks around it and cut if it is very long, or NULL. The caller frees it. A
 * relative `path` starts at `folder`. */
char *cg_source_line(const char *folder, const char *path, unsigned line);
