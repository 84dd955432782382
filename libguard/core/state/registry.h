/* Every block in the process, by address, in layers: allocations, the pieces that pools carve out of them, and
 * outlines, which count only in a segment that graphs replay. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/stream.h"

/* No block of the same layer may overlap it. */
void cg_registry_insert(struct cg_block *block);
/* The new piece must overlap the old one, and no other. */
void cg_registry_replace_piece(struct cg_block *old, struct cg_block *piece);
void cg_registry_remove(struct cg_block *block);

/* The block that has `address` between its `low` and `high`, or NULL. */
struct cg_block *cg_allocation_at(uint64_t address);
struct cg_block *cg_piece_at(uint64_t address);
struct cg_block *cg_outline_at(uint64_t address);
struct cg_block *cg_block_at(uint64_t address); /* the piece if there is one */
/* The block that has `address`, or else the next one above it. */
struct cg_block *cg_allocation_from(uint64_t address);
struct cg_block *cg_piece_from(uint64_t address);
struct cg_block *cg_outline_from(uint64_t address);
/* What the table must show: as cg_block_at, or else an outline. `*end` is where the answer next changes. */
struct cg_block *cg_registry_span(uint64_t address, uint64_t *end);

/* A range that holds every block there has been. Needs no lock. */
struct cg_range cg_registry_extent(void);
/* A quick test that weeds out most numbers that aren't pointers, and most pointers to the host's memory. Needs no lock.
 */
bool cg_may_be_known(uint64_t address);
