/*
 * Progress markers name the launch that faulted, which the driver doesn't. After a kernel that could fault without
 * leaving a record, its stream writes the launch's tick to host memory: the first missing tick is the culprit's.
 */
#pragma once

#include "libguard/core/state/context.h"

/* This slot belongs to no stream: it holds the `marker` of the last captured kernel that a graph began. */
#define CG_GRAPH_MARKER 0

bool cg_marker_write(const struct cg_stream *stream, int slot, uint32_t value);
/* Returns whether the marker will be written. With `may_wait`, that can be left until just before the next launch. */
bool cg_marker_after_launch(struct cg_stream *stream, cg_tick launch, bool may_wait);
/* For a launch that is unlikely to fault. It gets a marker only if the next call comes first, before one that may. */
void cg_marker_skip(struct cg_stream *stream, cg_tick launch);
void cg_marker_owe_skipped(struct cg_stream *stream);
/* Whether the stream is known, by its marker or otherwise, to have finished its work up to `tick`. */
bool cg_marker_has_passed(const struct cg_stream *stream, cg_tick tick);
void cg_marker_before_launch(struct cg_stream *stream);
void cg_marker_release(struct cg_stream *stream);
