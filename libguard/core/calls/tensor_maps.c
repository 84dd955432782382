#include "libguard/core/calls/tensor_maps.h"

#include "libguard/core/calls/copies.h"
#include "libguard/core/state/core.h"
#include "libguard/support/map.h"

#include <string.h>

/* Triton makes new maps for each launch, so when this many are known, we start afresh. */
#define MAX_MAPS 65536U

static struct cg_map spans; /* by a hash of the map */
static _Atomic bool has_any;

static uint64_t hash_of(const void *map)
{
    uint64_t words[sizeof(CUtensorMap) / sizeof(uint64_t)], hash = 0;
    memcpy(words, map, sizeof words);
    for (size_t index = 0; index < CG_COUNT(words); index++)
        hash = cg_mix((hash ^ hash >> 32) + words[index]);
    return hash | 1U;
}

void cg_tensor_map_made(const char *api, const CUtensorMap *map, uint64_t address, uint64_t size)
{
    bool is_sound = cg_range_check(api, CG_ACCESS_NONE, address, size);
    CG_LOCK_BLOCK();
    if (spans.count >= MAX_MAPS)
        cg_map_free_with_values(&spans);
    uint64_t hash = hash_of(map);
    struct cg_span *span = cg_map_remove(&spans, hash);
    if (is_sound && (span || (span = malloc(sizeof *span))) && cg_map_put(&spans, hash, span))
        *span = (struct cg_span){address, size, CG_ACCESS_NONE, .on_device = true};
    else
        free(span);
    has_any = true;
}

struct cg_span cg_tensor_map_span(const void *map)
{
    if (!has_any)
        return (struct cg_span){0};
    uint64_t hash = hash_of(map);
    CG_LOCK_BLOCK();
    const struct cg_span *span = cg_map_get(&spans, hash);
    return span ? *span : (struct cg_span){0};
}
