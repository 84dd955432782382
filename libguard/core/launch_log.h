/* The most recent launches, so that a record or a fault that comes later can be traced to one. */
#pragma once

#include "libguard/core/context.h"
#include "libguard/modules/modules.h"

#define CG_MAX_POINTERS 16U

/* One kernel, and those words of its arguments that may be pointers. */
struct cg_call {
    struct cg_kernel *kernel;
    cg_stack_id stack;
    uint32_t breadcrumb; /* what a graph writes just before it, or 0 */
    bool checked;
    uint8_t pointer_count;
    uint16_t whole_parameters;            /* a bit for each pointer that is a parameter by itself */
    uint16_t parameters[CG_MAX_POINTERS]; /* which one holds each pointer */
    uint64_t pointers[CG_MAX_POINTERS];
};

/* The kernels of a graph. Launches share it, and may outlive the graph. */
struct cg_calls {
    unsigned references;
    bool may_have_more;            /* it has nodes that we don't look into: conditions, events, host functions */
    CG_VECTOR(struct cg_call) all; /* a disabled node has no kernel */
};

struct cg_launch {
    uint64_t tick; /* 0 for one that failed */
    struct cg_stream *stream;
    struct cg_calls *graph; /* or NULL, and then `call` applies */
    bool leaves_breadcrumb;
    bool is_open;        /* its thread is in the driver, and will come back to it */
    struct cg_call call; /* of a graph, only the stack */
};

/* The place for a new launch, whose `call` is left to the caller. It takes a reference to `graph`. */
struct cg_launch *cg_launch_log_add(struct cg_stream *stream, struct cg_calls *graph);
void cg_calls_release(struct cg_calls *calls);

/* Goes through the kernels launched in a context, newest first, those inside graphs too. */
struct cg_launch_cursor {
    const struct cg_context *context;
    size_t age, node;
    const struct cg_launch *launch;
    const struct cg_call *call;
};

/* Start with only `context` set. */
bool cg_launch_log_next(struct cg_launch_cursor *cursor);

static inline bool cg_launch_may_be_running(const struct cg_launch *launch)
{
    /* A wait that ends while the launch is still on its way to the driver says nothing of it. */
    return launch->is_open || launch->tick > launch->stream->done;
}

/* Whether it can touch memory without a check. */
static inline bool cg_call_is_closed(const struct cg_call *call)
{
    return !call->checked || call->kernel->unchecked_instructions;
}

/* Whether it was given a pointer into, or to the end of, this buffer. */
bool cg_call_was_given(const struct cg_call *call, uint64_t start, uint64_t size);

/* Launches to show in a finding, with their pointers resolved. */
#define CG_MAX_SUSPECTS 16U

struct cg_lineup {
    struct cg_suspect suspects[CG_MAX_SUSPECTS];
    struct cg_pointer_argument arguments[CG_MAX_SUSPECTS][CG_MAX_POINTERS];
    const struct cg_kernel *kernels[CG_MAX_SUSPECTS];
    size_t count;
    bool overflowed;
};

/* The one lineup, emptied. It is too large for the stack of someone else's thread. */
struct cg_lineup *cg_lineup_begin(void);
/* Leaves out a repeat of the same kernel from the same place. */
void cg_lineup_add(struct cg_lineup *lineup, const struct cg_launch *launch, const struct cg_call *call);
/* Lists them in the finding, and names the kernel and its stack where there is no doubt. */
void cg_lineup_show(const struct cg_lineup *lineup, struct cg_finding *finding);
