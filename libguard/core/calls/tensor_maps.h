/*
 * The hardware clips a tensor copy to its map, so only the map can be wrong: larger than its buffer, or left over from
 * a buffer that has gone. A map is opaque, so we know one by its bytes. These take the lock themselves.
 */
#pragma once

#include "libguard/core/state/span.h"
#include "libguard/driver/driver.h"

/* Checks the range that a new or changed map spans, and remembers it. */
void cg_tensor_map_made(const char *api, const CUtensorMap *map, uint64_t address, uint64_t size);
/* What a map spans, given its bytes. It has no size if we don't know the map, or have reported it already. */
struct cg_span cg_tensor_map_span(const void *map);
