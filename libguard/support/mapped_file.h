/* Maps a whole file into memory, read-only. */
#pragma once

#include "libguard/support/bytes.h"

/* Maps a regular file. On failure `data` is NULL and errno says why. It never waits on a pipe or a device. */
struct cg_bytes cg_map_file(const char *path);
void cg_unmap_file(struct cg_bytes file);
