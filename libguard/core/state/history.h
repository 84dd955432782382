/* The blocks that left the registry most recently. The device runs behind the host, and its records may name them. */
#pragma once

#include "kernels/checks_abi.h"
#include "libguard/core/state/block.h"

struct cg_past_block {
    uint64_t start, size;
    cg_tick born, died;
    struct cg_stream *stream;
    uint32_t serial, after;
    cg_stack_id stack, freed_stack;
    enum cg_block_kind kind;
    bool is_reported; /* damage to its canaries was reported, or a reported write explains it */
};

struct cg_past_block cg_block_as_past(const struct cg_block *block);
struct cg_buffer cg_past_buffer(const struct cg_past_block *past);

void cg_history_add(const struct cg_block *block);
/* Age 0 is the newest. NULL beyond the oldest. */
struct cg_past_block *cg_history_at(size_t age);
/* The newest that held `address`, or NULL. */
struct cg_past_block *cg_history_holding(uint64_t address);
struct cg_past_block *cg_history_of_serial(uint32_t serial);
/* Whether it still has every block that died at `tick` or later. */
bool cg_history_reaches_back_to(cg_tick tick);

static inline bool cg_past_has_bounds(const struct cg_past_block *block, struct cg_bounds bounds)
{
    return block->start == bounds.start &&
           (block->size == bounds.end - bounds.start || (bounds.end == bounds.start && block->died));
}

static inline bool cg_past_was_alive_at(const struct cg_past_block *block, cg_tick tick)
{
    return block->born < tick && (!block->died || tick < block->died);
}
