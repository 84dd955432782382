/* A finding, as a detector hands it to the report. Zero or NULL means that a field doesn't apply. */
#pragma once

#include "libguard/stack/stack.h"
#include "libguard/support/access.h"

enum cg_severity { CG_SEVERITY_ERROR, CG_SEVERITY_WARNING };

enum cg_kind {
    CG_KIND_OUT_OF_BOUNDS,
    CG_KIND_USE_AFTER_FREE,
    CG_KIND_DOUBLE_FREE,
    CG_KIND_INVALID_FREE,
    CG_KIND_WILD_ACCESS,
    CG_KIND_MISALIGNED,
    CG_KIND_REJECTED_LAUNCH,
    CG_KIND_UNINITIALIZED,
    CG_KIND_LEAK,
    CG_KIND_FAULT,
};

/* What noticed the bug. CG_DETECTOR_DEVICE is a fault of the GPU that none of our detectors explains. */
enum cg_detector { CG_DETECTOR_API, CG_DETECTOR_CANARY, CG_DETECTOR_ACCESS, CG_DETECTOR_FENCE, CG_DETECTOR_DEVICE };

/* A buffer, or a shared, local, constant or __device__ array. */
struct cg_buffer {
    bool known, freed;
    uint64_t address, size;
    const char *name; /* given by the program, or a variable's */
    cg_stack_id stack, freed_stack;
};

/* All zeros if unknown. */
struct cg_launch_shape {
    uint32_t grid[3], block[3];
};

/* What holds for every launch that a kernel's access may have come from. */
struct cg_launch_facts {
    struct cg_launch_shape shape;
    bool has_parameter;
    unsigned parameter, parameter_count; /* which one held the pointer, from 0, and how many the kernel has */
    uint64_t pointer;
    bool has_same_tensors; /* their annotations agree, and so do their pointers */
};

struct cg_pointer_argument {
    unsigned parameter; /* counted from 0 */
    uint64_t value;
    struct cg_buffer buffer;
};

/* A launch that may have caused a finding whose kernel isn't known for certain. */
struct cg_suspect {
    const char *mangled;
    cg_stack_id stack;
    bool in_graph;
    const struct cg_pointer_argument *arguments;
    size_t argument_count;
    bool newest; /* it was launched after the other suspects, yet one of those is likelier */
};

struct cg_finding { /* NOLINT(clang-analyzer-optin.performance.Padding): grouped by meaning */
    enum cg_severity severity;
    enum cg_kind kind;
    enum cg_detector detector;
    enum cg_access access;
    enum cg_space space;
    bool has_address, has_thread;
    uint64_t address, size; /* of the access; for a canary, from the first damaged byte to the last */
    int device;             /* -1 if unknown */
    const char *api;        /* the host call, such as "cuMemcpyDtoH" */
    const char *argument;   /* the parameter of a library call, such as "A" */
    const char *mangled;    /* the kernel */
    const char *library;    /* the file that the kernel was loaded from */
    const char *file;       /* with `line`, a kernel's source; for a host call the report takes both from `stack` */
    unsigned line;
    const char *header_file; /* with `header_line`: the access's place in a library, if `file` is another */
    unsigned header_line;
    unsigned site; /* tells accesses of one kernel apart when there are no lines */
    bool has_pc;   /* the access is in patched machine code, at this offset in its function */
    unsigned pc;
    uint32_t block[3], thread[3];
    cg_stack_id stack;         /* of the launch or host call; without either, of the call that noticed */
    cg_stack_id capture_stack; /* if the launch is a graph's: where this kernel went into the graph */
    struct cg_launch_facts launch;
    struct cg_buffer allocation;
    struct cg_buffer landed_in;        /* the other buffer that the access fell in */
    const struct cg_suspect *suspects; /* most likely first */
    size_t suspect_count;
    const char *note; /* further sentences for the reader */
};
