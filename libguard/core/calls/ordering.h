/* The program's calls that order streams: events, captures, host functions, and the end of a stream. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* Call each before the driver's function. */
void cg_event_recording(CUevent handle, CUstream stream_handle);
void cg_event_awaited(CUevent handle, CUstream stream_handle);
/* These cover every stream of a context or green context. */
void cg_context_event_recording(CUevent handle, CUcontext context);
void cg_context_event_awaited(CUevent handle, CUcontext context);
/* Another process may record the event, or wait for it. */
void cg_event_shared(CUevent handle);
/* Also for an event that is about to be recorded in a way that we don't follow. */
void cg_event_destroyed(CUevent handle);

/* Work that we don't look into: it may tell others how far the stream has come, or wait for them, or both. */
enum cg_opaque_work { CG_WORK_SIGNALS = 1, CG_WORK_WAITS = 2 };
void cg_stream_gets_opaque_work(CUstream handle, unsigned kinds);

void cg_stream_destroying(CUstream handle);
/* A thread that has used a per-thread default stream calls this twice as it ends: while its thread-local variables, and
 * so the driver's, still exist, and once the program's destructors can no longer use the stream. */
void cg_thread_streams_ending(bool may_call_driver);

void cg_capture_beginning(CUstream handle);
/* Call this after a capture has ended, or has failed to begin. */
void cg_capture_ended(void);
bool cg_capture_is_open_on(CUstream handle);
