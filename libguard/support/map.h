/* A hash map from nonzero 64-bit keys to pointers. All zeros is an empty map. The caller does the locking. */
#pragma once

#include "libguard/support/basics.h"

struct cg_map_entry {
    uint64_t key; /* 0 in an unused entry */
    void *value;
};

struct cg_map {
    struct cg_map_entry *entries;
    size_t count, capacity;
};

void *cg_map_get(const struct cg_map *map, uint64_t key);
/* Adds or replaces. False when out of memory. */
bool cg_map_put(struct cg_map *map, uint64_t key, void *value);
/* Returns the value that was there, or NULL. */
void *cg_map_remove(struct cg_map *map, uint64_t key);
/* Returns the next entry, or NULL at the end. Start `*cursor` at 0, and don't change the map meanwhile. */
struct cg_map_entry *cg_map_next(const struct cg_map *map, size_t *cursor);
void cg_map_free(struct cg_map *map);
/* Also calls free on each value. */
void cg_map_free_with_values(struct cg_map *map);
