/* Looks up the functions and source lines of an address. */
#pragma once

#include "libguard/stack/frame.h"
#include "libguard/stack/objects.h"

/* Returns the symbol of the function at `address`, or NULL. The caller frees it. */
char *cg_find_symbol(const struct cg_object *object, uintptr_t address);

/* Returns the frames of one call, innermost first: several if it was inlined, and none when out of memory. `object` may
 * be NULL. The caller does the locking, and never frees the result. */
struct cg_frames cg_symbolise(const struct cg_object *object, uintptr_t return_address);
