/*
 * Which work is ordered before which, by streams and events. It tells how far other streams must have come when one is
 * seen to finish, and whether a stream-ordered free follows the buffer's uses on other streams.
 */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

/* The latest recording of one of the program's events. */
struct cg_event {
    struct cg_context *context;
    struct cg_mark mark;
    cg_clock follows;
    cg_tick
        recorded_at; /* when the driver's call returned; a wait that began earlier may have seen an older recording */
    bool is_opaque;  /* it comes after a wait that we couldn't follow */
    bool is_shared;  /* another process may record it, or wait for it */
};

/* The program has queued work on the stream. That may wait for the legacy stream, or there for the blocking ones. */
void cg_order_note_work(struct cg_stream *stream);
/* The stream may tell others, in a way that we can't follow, that its work so far has finished, with all that this
 * work waits for. The second function says so of one mark alone. */
void cg_order_note_signal(struct cg_stream *stream);
void cg_order_note_signal_through(struct cg_mark mark);
/* The stream may wait for others in a way that we can't follow. */
void cg_order_note_opaque_wait(struct cg_stream *stream);

/* With `whole_context`, the stream is a legacy one, and the event covers every stream that is within it. */
void cg_order_note_record(CUevent handle, struct cg_stream *stream, bool whole_context);
void cg_order_note_record_made(CUevent handle, bool has_succeeded);
void cg_order_note_event_wait(CUevent handle, struct cg_stream *stream);
/* Every stream that is within `legacy` waits for the event, also those that we have yet to see. */
void cg_order_note_context_wait(CUevent handle, struct cg_stream *legacy);
void cg_order_note_new_stream(struct cg_stream *stream);
void cg_order_note_shared_event(CUevent handle);
/* NULL if we may not have seen its latest recording. */
const struct cg_event *cg_event_find(CUevent handle);
void cg_event_forget(CUevent handle);

/* The work that `use` describes was given `address`. Returns false if noting that changed nothing. */
bool cg_order_note_use(uint64_t address, const struct cg_use *use);
void cg_order_note_piece_use(struct cg_block *piece, struct cg_use use);
void cg_order_note_rival(struct cg_block *piece, bool has_rival);
/* Whether the stream's next work is sure to start after that work has ended. */
bool cg_order_follows(const struct cg_stream *stream, struct cg_mark work);
void cg_order_note_free(struct cg_block *block, bool may_be_in_use);
