/*
 * A pool's objects in memory that graphs replay. A replay reuses that memory without calling the pool, so the bounds
 * table can show only their outlines, and they have no guard zones. But a launch that is being captured takes its
 * bounds from here.
 */
#pragma once

#include "libguard/core/state/history.h"

/* Takes a block that overlaps no other such object. */
void cg_graph_object_add(struct cg_block *object);
struct cg_block *cg_graph_object_at(uint64_t address);
/* Frees the objects that overlap this range. */
void cg_graph_objects_retire(uint64_t start, uint64_t end);

/* The live object or buffer that has this address and serial, or NULL. */
const struct cg_block *cg_block_by_serial(uint64_t address, uint32_t serial);
/* Remembers a buffer that a graph still uses after its free, for as long as that graph may run. 0 if out of memory. */
uint32_t cg_lost_buffer_add(struct cg_buffer buffer);
struct cg_buffer cg_lost_buffer(uint32_t number);
