/* A stack frame as reports show it: with its function, file and line. */
#pragma once

#include "libguard/support/basics.h"

/* Equal stacks with equal annotations have equal ids, for the life of the process. 0 is no stack. */
typedef uint32_t cg_stack_id;

struct cg_frame {
    const char *function, *file, *module; /* each NULL if unknown; `module` is a path */
    uint64_t offset;                      /* in the module */
    unsigned line;
    bool python;
    bool runtime; /* in the CUDA runtime, a toolkit header or the like, rather than in the user's code */
};

struct cg_frames {
    struct cg_frame *items; /* innermost first, without our own frames */
    size_t count;
};
