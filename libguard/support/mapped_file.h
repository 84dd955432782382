#pragma once

#include "libguard/support/bytes.h"

/* A regular file, read-only. On failure there are no bytes and errno says why. Never waits on a pipe or a device. */
struct cg_bytes cg_map_file(const char *path);
void cg_unmap_file(struct cg_bytes file);
