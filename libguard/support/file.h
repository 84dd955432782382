/* Reads a whole file into memory. */
#pragma once

#include "libguard/support/text.h"

/* Appends the whole file, which may be a pipe or hold NULs. Returns 0, or an error number: EFBIG past `limit` bytes,
 * and ETIMEDOUT for a FIFO that nobody opens for writing within five seconds. */
int cg_read_file(const char *path, size_t limit, struct cg_text *content);
