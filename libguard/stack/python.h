/* Reads the calling thread's CPython frames, without linking Python and without taking the interpreter lock. */
#pragma once

#include "libguard/stack/raw_frames.h"

/* Looks for an interpreter in the process. Takes the loader's lock. */
void cg_python_init(void);
/* Whether the process has an interpreter whose frames we can read. */
bool cg_python_present(void);
/* The address of the C function that runs Python code. The Python frames replace the native ones from there on. */
uintptr_t cg_python_main_loop(void);

/* Returns NULL if this thread isn't running Python code. */
const void *cg_python_innermost_frame(void);
/* A quick hash that differs wherever cg_python_walk would give other frames. */
uint64_t cg_python_identity(const void *frame);
/* Appends the Python frame `frame` and its callers to `trace`. */
void cg_python_walk(const void *frame, struct cg_trace *trace);
