/*
 * The memory that a graph's nodes allocate and free at each launch. Allocations that don't live at the same time may
 * share addresses, and then count as one block, which lives on if the launch allocates there more often than it frees.
 */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/span.h"

/* Before the launch, for each allocation node. */
void cg_graph_memory_allocate(struct cg_span span, struct cg_stream *stream, cg_stack_id stack);
/* After the launch, first count each allocation node as 1 and each free node as -1, and then pass on the free nodes. */
void cg_graph_memory_count(uint64_t address, int change);
void cg_graph_memory_free(uint64_t address, struct cg_stream *stream, cg_stack_id stack);
