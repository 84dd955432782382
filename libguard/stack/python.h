/* The calling thread's CPython frames, read without linking Python and without its lock. */
#pragma once

#include "libguard/stack/raw_frames.h"

/* Looks for an interpreter in the process. Takes the loader's lock. */
void cg_python_init(void);
/* True if there is one whose frames we can read. */
bool cg_python_present(void);
/* Whether `function` is the interpreter's main loop. */
bool cg_python_is_evaluator(uintptr_t function);

/* NULL if this thread isn't running Python code. */
const void *cg_python_innermost_frame(void);
/* Appends `frame` and its callers. */
void cg_python_walk(const void *frame, struct cg_trace *trace);
