/* Keeps a context's bounds table, which checked kernels read, in step with the registry. */
#pragma once

#include "libguard/core/state/context.h"

void cg_table_open(struct cg_context *context);
/* Call this before a checked kernel is launched. False if the context has no table. */
bool cg_table_use(struct cg_context *context);
void cg_table_close(struct cg_table *table);

/* The registry has changed in this range. The update goes on `stream` in its context, and on our own in the others. */
void cg_tables_note_change(uint64_t start, uint64_t end, struct cg_stream *stream);
void cg_table_move_changes(struct cg_stream *from, struct cg_stream *to);
/* Adds to the stream's batch whatever brings its stale ranges up to date. */
void cg_table_update(struct cg_stream *stream);
