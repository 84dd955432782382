/* The recent launches, and all that may still be running, so that a record or a fault can be traced to one. */
#pragma once

#include "libguard/core/state/context.h"
#include "libguard/modules/modules.h"
#include "libguard/report/finding.h"
#include "libguard/stack/stack.h"

#define CG_MAX_POINTERS 16U
#define CG_MAX_TENSOR_MAPS 4U

/* What is known of the call into one of NVIDIA's libraries that made a launch. */
struct cg_call_verdict {
    bool is_checked;  /* all of its extents were */
    bool is_reported; /* one was wrong, so what the kernel does wrong is no news */
};

/* One kernel, and those words of its arguments that may be pointers. */
struct cg_kernel_args {
    struct cg_kernel *kernel;
    cg_stack_id stack;
    uint32_t marker; /* the progress marker that a graph writes just before this kernel, or 0 */
    bool checked;
    bool has_segment; /* it is checked, but one of its pointers only against a pool's whole segment */
    struct cg_call_verdict call;
    struct cg_launch_shape shape;
    uint8_t pointer_count;
    uint16_t whole_parameters;                 /* a bit for each pointer that is a parameter by itself */
    uint16_t sure_pointers;                    /* the same, or in a parameter that holds nothing but pointers */
    uint16_t tensor_maps;                      /* a bit for each pointer that is the address in a tensor map */
    uint64_t tensor_sizes[CG_MAX_TENSOR_MAPS]; /* the bytes that those maps span, in the same order */
    uint16_t parameters[CG_MAX_POINTERS];      /* which one holds each pointer */
    uint64_t pointers[CG_MAX_POINTERS];
};

/* The kernels of an executable graph. The log's entries share this, and may outlive the graph. */
struct cg_graph_kernels {
    unsigned references;
    bool may_have_more;       /* it has nodes whose order we don't follow: conditions, events, host functions */
    bool has_unknown_kernels; /* we couldn't read all of it, so each launch of it counts as one more without checks */
    CG_VECTOR(struct cg_kernel_args) all; /* a disabled node has no kernel */
};

struct cg_launch {
    cg_tick tick;       /* 0 for one that failed */
    cg_tick first_tick; /* the same, but for an entry that stands for several launches, of which `tick` is the last */
    uint64_t number;    /* the stream's kernel_count with it */
    struct cg_stream *stream;
    struct cg_graph_kernels *graph; /* or NULL, and then `args` applies */
    bool leaves_marker;
    bool brings_bounds;         /* of all its pieces, so the table that it saw may have lacked their latest changes */
    bool announces_traps;       /* its twin writes its tick to the mailbox if an assertion fails */
    bool is_open;               /* its thread is in the driver, and will come back to it */
    struct cg_kernel_args args; /* of a graph, only the stack */
};

/* The place for a new launch, whose `args` is left to the caller. It takes a reference to `graph`. */
struct cg_launch *cg_launch_log_add(struct cg_stream *stream, struct cg_graph_kernels *graph);
/* Whether it holds launches that are so old that their streams are worth querying. True only now and then. */
bool cg_launch_log_wants_query(void);
void cg_graph_kernels_release(struct cg_graph_kernels *kernels);

/* Goes through the kernels launched in a context, newest first, those inside graphs too. */
struct cg_launch_cursor {
    const struct cg_context *context;
    bool with_forgotten; /* at the end, one entry stands for each kernel's unswept launches that have left the log */
    size_t age, node;
    const struct cg_launch *launch;
    const struct cg_kernel_args *args;
};

/* Start with only `context` and `with_forgotten` set. */
bool cg_launch_log_next(struct cg_launch_cursor *cursor);

static inline bool cg_launch_may_be_running(const struct cg_launch *launch)
{
    /* Another thread's sync may return before the driver has even queued an open launch. */
    return launch->is_open || launch->tick > launch->stream->progress.done;
}

/* Whether the kernel can touch memory without a check. */
static inline bool cg_may_access_unchecked(const struct cg_kernel_args *args)
{
    return !args->checked || !args->kernel || args->kernel->has_unchecked_access;
}

static inline bool cg_may_trap(const struct cg_kernel_args *args)
{
    return args->kernel && args->kernel->may_trap;
}

/* Whether the kernel was given a pointer into, or to the end of, this buffer. */
bool cg_kernel_was_given(const struct cg_kernel_args *args, uint64_t start, uint64_t size);
