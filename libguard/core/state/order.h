/*
 * Which work is ordered before which, by streams, events and the host's waits. It tells how far each stream has come,
 * and finds a stream-ordered free that doesn't follow a use on another stream.
 */
#pragma once

#include "libguard/core/state/context.h"

/* Order between streams is followed only from the first stream-ordered allocation on. */
void cg_order_track(void);
bool cg_order_is_tracked(void);

/* The program has queued work on it, or is about to wait for it. */
void cg_order_note_work(struct cg_stream *stream);
void cg_order_note_wait(struct cg_stream *stream);
/* Its work may tell others, in a way that we can't follow, that it and all that it follows have finished. */
void cg_order_note_signal(struct cg_stream *stream);
/* The host has seen it finish everything that it was given before `tick`. */
void cg_order_stream_reached(struct cg_stream *stream, uint64_t tick);

struct cg_context *cg_order_event_context(CUevent handle);
void cg_order_event_reached(CUevent handle);

/* `use.stream` is the stream and `use.tick` the tick of work that was given `address`. */
void cg_order_note_use(uint64_t address, struct cg_use use);
void cg_order_check_free(struct cg_block *block, struct cg_stream *stream, cg_stack_id stack);

/* These take the lock themselves. */
void cg_event_recording(CUevent handle, CUstream stream_handle);
void cg_event_awaited(CUevent handle, CUstream stream_handle);
void cg_event_destroyed(CUevent handle);
/* Work that we don't look into: it may tell others how far the stream has come, or wait for them, or both. */
enum cg_opaque_work { CG_WORK_SIGNALS = 1, CG_WORK_WAITS = 2 };
void cg_stream_gets_opaque_work(CUstream handle, unsigned kinds);
void cg_all_streams_get_opaque_work(void);
void cg_stream_destroying(CUstream handle);
/* Around the calls that begin and end a capture. */
void cg_capture_beginning(CUstream handle);
void cg_capture_ended(void);
bool cg_capture_is_open_on(CUstream handle);
