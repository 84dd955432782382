/* From an address to functions and source lines. */
#pragma once

#include "libguard/stack/frame.h"
#include "libguard/stack/objects.h"

/* The caller frees the result. NULL if there is no symbol. */
char *cg_find_symbol(const struct cg_object *object, uintptr_t address);

/* The frames of one call, innermost first; none when out of memory. `object` may be NULL. The caller does the locking,
 * and keeps the result for good. */
struct cg_frames cg_symbolise(const struct cg_object *object, uintptr_t return_address);
