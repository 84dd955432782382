/* Finds our record of a stream, and notes how far the stream's work has come. */
#pragma once

#include "libguard/core/state/context.h"

/* NULL if it is new to us; cg_stream_of in mirror/setup.h then makes it. `legacy` is for the default streams, and is
 * that of the current context. */
struct cg_stream *cg_stream_find(struct cg_stream *legacy, CUstream handle);
/* The legacy stream of a green context. NULL for any other context. */
struct cg_stream *cg_green_legacy_stream(CUcontext handle);
/* These return NULL when out of memory. The handle of the context's own stream is NULL at first. */
struct cg_stream *cg_stream_new(struct cg_stream *legacy, CUstream handle, bool blocking);
struct cg_stream *cg_legacy_stream_new(struct cg_context *context, CUcontext green /* or NULL */);
/* The driver may give the handle to a new stream from now on. */
void cg_stream_forget_handle(struct cg_stream *stream);
/* Keeps the object for reuse. The caller takes it out of its context's list. */
void cg_stream_recycle(struct cg_stream *stream);

/* Not 0 if the calling thread has used a per-thread default stream. */
extern CG_THREAD_LOCAL uint64_t cg_thread_number;

/* Also true for a legacy stream while one that it waits for is being captured, and when the driver refuses to say. */
bool cg_stream_is_capturing(const struct cg_stream *stream);
/* Whether this thread can queue work of ours on it now. */
bool cg_stream_takes_work(const struct cg_stream *stream);

enum cg_work { CG_OTHER_WORK, CG_OWN_WORK, CG_KERNEL_WORK };

/* Gives a tick to work that is queued on it now. */
cg_tick cg_stream_note_work(struct cg_stream *stream, enum cg_work work);
/* The kernel that was noted last can write without a check. */
void cg_stream_note_unchecked_kernel(struct cg_stream *stream);
/* The kernel that was noted last may look pieces up in the table. */
void cg_stream_note_table_kernel(struct cg_stream *stream);
/* Whether such a kernel may be running in another stream of the context. */
bool cg_others_may_read_table(const struct cg_stream *stream);
/* Only for findings/progress.c, which reads the device's records first. */
void cg_stream_note_done(struct cg_stream *stream, cg_tick tick);
void cg_stream_note_sweep_queued(struct cg_stream *stream, cg_tick through);
void cg_stream_note_sweeps_read(struct cg_stream *stream);
/* Whether one of its kernels may be waiting for the host. */
bool cg_context_may_wait_for_host(const struct cg_context *context);
