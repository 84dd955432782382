/* The program's calls that order streams: events, captures, host functions, and the end of a stream. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* Call each before the driver's function. */
void cg_event_recording(CUevent handle, CUstream stream_handle);
void cg_event_awaited(CUevent handle, CUstream stream_handle);
void cg_event_destroyed(CUevent handle);

/* Work that we don't look into: it may tell others how far the stream has come, or wait for them, or both. */
enum cg_opaque_work { CG_WORK_SIGNALS = 1, CG_WORK_WAITS = 2 };
void cg_stream_gets_opaque_work(CUstream handle, unsigned kinds);
void cg_all_streams_get_opaque_work(void);

void cg_stream_destroying(CUstream handle);
/* The calling thread has made its first per-thread default stream, or is ending. */
void cg_thread_streams_began(void);
void cg_thread_streams_ending(void);

void cg_capture_beginning(CUstream handle);
/* Call this after a capture has ended, or has failed to begin. */
void cg_capture_ended(void);
bool cg_capture_is_open_on(CUstream handle);
