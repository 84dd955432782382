/* The beginning and end of the program's contexts. These take the lock themselves, unless they say otherwise. */
#pragma once

#include "libguard/core/state/context.h"

/* Without us, neither exit nor the end of a context waits for a kernel that never ends, so our last sweep gives up. */
#define CG_TIMEOUT_AT_END_MS 3000U

void cg_context_created(CUcontext handle);
void cg_context_attached(CUcontext handle);
void cg_primary_context_retained(CUcontext handle, CUdevice ordinal);
void cg_green_context_created(CUcontext handle, CUdevice ordinal);

/* These go on either side of the driver's call. The last returns `result`. */
struct cg_context *cg_context_ending(CUcontext handle);
/* NULL for a detach or a release that isn't the last. */
struct cg_context *cg_context_detaching(CUcontext handle);
struct cg_context *cg_primary_context_ending(CUdevice ordinal, bool is_reset);
/* A green context holds the primary one active, so this is a release of that. */
struct cg_context *cg_green_context_ending(CUcontext handle);
enum cg_ending { CG_ENDS_FOR_SURE, CG_ENDS_IF_INACTIVE };
CUresult cg_context_ended(struct cg_context *context, enum cg_ending ending, CUresult result);

/* Under leak_check, reports the buffers that are still live. Needs the lock. */
void cg_report_leaks(void);
