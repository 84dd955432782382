/* The list of contexts, their health, and how our own driver calls are made in one. */
#pragma once

#include "libguard/core/state/context.h"

/* The first of those that are open. */
extern struct cg_context *cg_contexts;
extern CG_THREAD_LOCAL bool cg_thread_met_fault; /* and must report it before it returns to the program */

/* NULL if we don't know it. mirror/setup.h has the functions that also set up a new one. */
struct cg_context *cg_context_find(CUcontext handle);
void cg_context_list(struct cg_context *context);
void cg_context_unlist(struct cg_context *context);

/* Whether the error makes the context unusable. Needs no lock. */
bool cg_is_fatal(CUresult result);
/*
 * Takes the result of a call that the canaries or the table depend on, and returns whether it succeeded. A fatal error
 * is stored, to be reported when the program's call returns. Any other error degrades the context.
 */
bool cg_context_expect(struct cg_context *context, CUresult result, const char *what);

struct cg_context_scope {
    bool pushed, relaxed;
    CUstreamCaptureMode mode;
};

/* Makes the context current, and lets us make calls that the program's open graph captures would forbid. */
struct cg_context_scope cg_context_enter(const struct cg_context *context);
/* Only makes the context current, for a call that must succeed or fail as the program's own would. */
struct cg_context_scope cg_context_enter_as_program(const struct cg_context *context);
/* As cg_context_enter, for calls on this stream: the handle of a legacy stream depends on the current context. */
struct cg_context_scope cg_stream_enter(const struct cg_stream *stream);
void cg_context_leave(struct cg_context_scope *scope);

/* These enter, and leave when the enclosing block is left. */
#define CG_SCOPE __attribute__((cleanup(cg_context_leave), unused)) struct cg_context_scope scope
#define CG_IN_CONTEXT(context) CG_SCOPE = cg_context_enter(context)
#define CG_ON_STREAM(stream) CG_SCOPE = cg_stream_enter(stream)
