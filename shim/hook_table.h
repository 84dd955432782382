/* Finds the hooks that the macros of hook.h, lookup.h and libraries/functions.h have declared. */
#pragma once

#include "shim/hook.h"
#include "shim/libraries/functions.h"
#include "shim/lookup.h"

struct cg_hook *cg_hook_for_symbol(const char *symbol);
struct cg_library_hook *cg_library_hook_for_symbol(const char *symbol);
struct cg_library_function *cg_function_for_symbol(const char *symbol);
/* The newest hook that isn't newer than a request to cuGetProcAddress, or NULL. The driver may have a newer function.
 */
struct cg_hook *cg_hook_for_request(const char *name, int version, bool per_thread);
/* The lowest version for which cuGetProcAddress gives the function that the hook was written for. */
int cg_hook_first_version(const struct cg_hook *hook);

/* Whether the code at `address` is a profiler's or debugger's. Those get the driver itself: they call it from their
 * own threads with their own locks held, and their buffers aren't the program's. */
bool cg_is_tool_code(const void *address);
