/* A context's copy of the registry, in the form that rewritten kernels read (kernels/checks_abi.h). */
#pragma once

#include "libguard/core/state/stream.h"
#include "libguard/support/map.h"

#define CG_LEAF_SIZES 3

struct cg_table {
    uint64_t pages, labels; /* on the device; 0 if there is no table */
    bool in_use;            /* it stays empty until the first launch that reads it */
    uint32_t *tags;         /* what each slot's label holds */
    struct cg_map leaves;   /* by page + 1 */
    struct cg_list spare_leaves[CG_LEAF_SIZES];
    unsigned finest_leaves;
    uint64_t
        leaf_rewritten_at; /* the tick when our own stream last wrote a whole leaf, perhaps ahead of the program's */
};

void cg_table_open(struct cg_context *context);
/* False if the context has no table. */
bool cg_table_use(struct cg_context *context);
void cg_table_close(struct cg_table *table);

/* The registry has changed here. The change follows `stream` in that stream's context, and no stream elsewhere. */
void cg_tables_note_change(uint64_t start, uint64_t end, struct cg_stream *stream);
/* Adds to the stream's batch whatever brings its stale ranges up to date. */
void cg_table_update(struct cg_stream *stream);
