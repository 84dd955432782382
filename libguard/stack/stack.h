/* Captures host call stacks cheaply, stores each once, and looks up names and lines only when one is shown. It is
 * thread-safe, and takes the loader's main lock (dlsym, dlopen, dladdr) only in cg_stack_init, so callers may hold
 * locks of their own. Don't call it in a child that was forked after cg_stack_init: its locks may still be held
 * there. */
#pragma once

#include "libguard/stack/demangle.h"
#include "libguard/stack/frame.h"

/* Called once, at the first use of CUDA, with no lock held. */
void cg_stack_init(void);
cg_stack_id cg_stack_capture(void);
/* Stores a stack that another tool captured, as return addresses, innermost first. */
cg_stack_id cg_stack_of(void *const *return_addresses, size_t count);
/* Returns the frames, which last until the process ends. There are none for id 0, and when out of memory. */
struct cg_frames cg_stack_frames(cg_stack_id id);

/* Whether a native frame is in a module whose file name matches `module`, and in a function whose symbol holds `part`.
 * `module` is a glob, with ksh's extensions. Much cheaper than cg_stack_frames, as it reads no debug information. */
bool cg_stack_calls(cg_stack_id id, const char *module, const char *part);
/* Returns the symbol of the function at `address`, even a local one, or NULL. It lasts until the process ends. */
const char *cg_symbol_at(const void *address);
