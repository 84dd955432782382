/* Every buffer in the process, by address: allocations, and on top of them the pieces that pools carve out. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/stream.h"

/* A block that spans exactly its bytes and belongs to no context. NULL when out of memory. */
struct cg_block *cg_block_new(enum cg_block_kind kind, uint64_t start, uint64_t size, cg_stack_id stack);
/* For a block that is neither registered nor queued. */
void cg_block_destroy(struct cg_block *block);

/* Nothing of the same layer may overlap it. */
void cg_registry_insert(struct cg_block *block);
void cg_registry_remove(struct cg_block *block);

/* The one whose whole range holds `address`, or NULL. */
struct cg_block *cg_allocation_at(uint64_t address);
struct cg_block *cg_piece_at(uint64_t address);
struct cg_block *cg_block_at(uint64_t address); /* the piece if there is one */
/* The same, or else the next one above. */
struct cg_block *cg_allocation_from(uint64_t address);
struct cg_block *cg_piece_from(uint64_t address);
/* As cg_block_at; `*end` is where the answer next changes. */
struct cg_block *cg_registry_span(uint64_t address, uint64_t *end);

/* A range that holds every block there has been. Needs no lock. */
struct cg_range cg_registry_extent(void);

/* A quick test that weeds out most numbers that aren't pointers. */
static inline bool cg_may_be_known(struct cg_range extent, uint64_t address)
{
    return address >= extent.start && address < extent.end;
}
