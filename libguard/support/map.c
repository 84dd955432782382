#include "libguard/support/map.h"

#include <stdlib.h>

static size_t home_of(const struct cg_map *map, uint64_t key)
{
    return (size_t)(cg_mix(key) >> (64 - __builtin_ctzll(map->capacity)));
}

static struct cg_map_entry *place_of(const struct cg_map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static bool grow(struct cg_map *map)
{
    struct cg_map grown = {.count = map->count, .capacity = cg_max(8, 2 * map->capacity)};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    size_t cursor = 0;
    for (const struct cg_map_entry *entry; (entry = cg_map_next(map, &cursor));)
        *place_of(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
    return true;
}

void *cg_map_get(const struct cg_map *map, uint64_t key)
{
    return map->count ? place_of(map, key)->value : NULL;
}

bool cg_map_put(struct cg_map *map, uint64_t key, void *value)
{
    if (!key || (2 * (map->count + 1) > map->capacity && !grow(map)))
        return false;
    struct cg_map_entry *entry = place_of(map, key);
    map->count += !entry->key;
    *entry = (struct cg_map_entry){key, value};
    return true;
}

void *cg_map_remove(struct cg_map *map, uint64_t key)
{
    struct cg_map_entry *entry = map->count ? place_of(map, key) : NULL;
    if (!entry || !entry->key)
        return NULL;
    void *value = entry->value;
    size_t mask = map->capacity - 1, hole = (size_t)(entry - map->entries);
    /* Later entries are moved into the hole, or a lookup that has to probe past it would stop there and miss them. */
    for (size_t at = (hole + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole] = (struct cg_map_entry){0};
    map->count--;
    return value;
}

struct cg_map_entry *cg_map_next(const struct cg_map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        struct cg_map_entry *entry = &map->entries[(*cursor)++];
        if (entry->key)
            return entry;
    }
    return NULL;
}

void cg_map_free(struct cg_map *map)
{
    free(map->entries);
    *map = (struct cg_map){0};
}

void cg_map_free_with_values(struct cg_map *map)
{
    size_t cursor = 0;
    for (struct cg_map_entry *entry; (entry = cg_map_next(map, &cursor));)
        free(entry->value);
    cg_map_free(map);
}
