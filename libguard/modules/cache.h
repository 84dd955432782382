/* Values kept on disk between runs. Any failure, or any damage, is only a miss. Safe between threads and processes. */
#pragma once

#include "libguard/support/bytes.h"

#define CG_CACHE_LIMIT (1ULL << 30)

struct cg_key {
    uint64_t low, high;
};

struct cg_key cg_key_of(struct cg_bytes bytes);

/* A NULL path means the XDG cache, and an empty one no cache. Past `limit` bytes, the least recently used values go. */
void cg_cache_open(const char *path, uint64_t limit);
/* Appends the value, if there is one. */
bool cg_cache_get(struct cg_key key, struct cg_text *value);
void cg_cache_put(struct cg_key key, struct cg_bytes value);
