/*
 * Host call stacks: captured cheaply, stored once, symbolised only when shown. Thread-safe. Nothing here takes the
 * loader's main lock (no dlsym, dlopen or dladdr) after cg_stack_init, so callers may hold locks of their own.
 */
#pragma once

#include "libguard/support/basics.h"

/* Equal stacks have equal ids, for the life of the process. 0 is no stack. */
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

/* Called once, at the first use of CUDA, with no lock held. */
void cg_stack_init(void);
cg_stack_id cg_stack_capture(void);
/* The result lasts until the process ends. It is empty for 0, and when out of memory. */
struct cg_frames cg_stack_frames(cg_stack_id id);

/* Whether a native frame is in a module whose file name matches `module`, and in a function whose symbol holds `part`.
 * `module` is a glob, with ksh's extensions. Much cheaper than cg_stack_frames, as it reads no debug information. */
bool cg_stack_calls(cg_stack_id id, const char *module, const char *part);
/* The symbol of the function at `address`, local ones too, or NULL. It lasts until the process ends. */
const char *cg_symbol_at(const void *address);

/* Held across fork, so that the child finds the store whole. */
void cg_stack_lock(void);
void cg_stack_unlock(void);

/* The caller frees the result. NULL if `name` isn't a mangled name. */
char *cg_demangle(const char *name);
