/*
 * What the host learns when it sees work finish. A record is judged by which launches may still have been running, so
 * the device's records are always read before a stream's `done` moves on.
 */
#pragma once

#include "libguard/core/state/order.h"

/* The stream has finished its work up to `tick`. This draws no conclusion about other streams. */
void cg_progress_advance(struct cg_stream *stream, cg_tick tick);
/* The program has seen a stream finish its work up to `tick`, or an event complete. So has all that they waited for. */
void cg_progress_stream_reached(struct cg_stream *stream, cg_tick tick);
void cg_progress_event_reached(const struct cg_event *event);
