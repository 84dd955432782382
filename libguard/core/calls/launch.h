/* What happens around each launch of the program's. */
#pragma once

#include "libguard/core/calls/passed_bounds.h"
#include "libguard/core/state/block.h"
#include "libguard/core/state/launch_log.h"

/* Finds the pointer arguments of the kernel, which may be NULL, and raises the context's stack limit if the checks need
 * that. Takes no lock. `parameters` and `extra` are as for cuLaunchKernel. */
void cg_kernel_args_read(struct cg_kernel_args *args, struct cg_kernel *kernel, void **parameters, void **extra);

/* What to launch in the program's kernel's place: its twin, its proxy, or the proxy's twin. */
struct cg_substitute {
    bool allows_twin; /* the caller sets these two */
    struct cg_launch_shape shape;
    CUfunction function; /* NULL if there is nothing */
    void **parameters, **extra;
    struct cg_twin_launch twin;
};

/* These take the lock themselves, and go on either side of the driver's call. The end returns `result`. `substitute` is
 * NULL if the call allows none. */
struct cg_launch *cg_launch_begin(CUfunction own, CUstream handle, void **parameters, void **extra,
                                  struct cg_substitute *substitute);
CUresult cg_launch_end(struct cg_launch *launch, CUresult result);
/* Whether to launch the program's own kernel now, given the substitute's result. If the driver has refused that, the
 * program's kernel decides, unless the refusal has ended a capture. */
bool cg_launch_falls_back(struct cg_launch *launch, CUfunction function, const struct cg_substitute *substitute,
                          CUresult result);

/* Call this before the kernel is launched or captured in the context. Returns whether its checks will work. */
bool cg_kernel_bind(struct cg_context *context, const struct cg_kernel *kernel);
/* What the device must know of the objects in pools before a launch. Each includes the one before. */
enum cg_launch_needs { CG_NEEDS_NOTHING, CG_NEEDS_TABLE, CG_NEEDS_GUARDS };

/* Brings the table and the canaries up to date for the stream's next kernels, and logs them. */
struct cg_launch *cg_launch_open(struct cg_stream *stream, struct cg_graph_kernels *graph, enum cg_launch_needs needs);
struct cg_use cg_launch_use(const struct cg_launch *launch, const struct cg_kernel_args *args, size_t pointer);
/* Reports pointers and tensor maps whose buffer has gone. */
void cg_launch_check_arguments(const struct cg_launch *launch, const struct cg_kernel_args *args, bool is_sure_to_run);
/* Adds the stack, marker and verdict that were noted when this kernel was captured with these arguments, if it was. */
void cg_kernel_args_recall_capture(struct cg_kernel_args *args);
