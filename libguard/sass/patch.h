/* Adds access checks to a cubin's machine code. It is pure: bytes in, bytes out. */
#pragma once

#include "libguard/instrument/unit.h"
#include "libguard/support/bytes.h"

struct cg_sass_settings {
    bool plain;      /* call the exact check at every access, with no filters; tests compare with this */
    bool provenance; /* if false, an address in any live buffer is accepted */
    bool twins;      /* give kernels a second copy that takes bounds with its launch */
    unsigned unit;   /* keeps the name that we add apart from those in the module's other units */
    void *user;
    /* Chooses the functions that get checks. If it is NULL, all do. The others are `excluded`, with no reason. */
    bool (*wants_function)(void *user, const char *name, bool is_kernel);
    bool init_check; /* also report the use of global memory that was never written */
};

/* Whether we know this architecture's machine code, and whether patched code has run on such a GPU. */
bool cg_sass_knows(unsigned arch);
bool cg_sass_is_proven(unsigned arch);

/* The unit's text becomes the new cubin, and `stack_growth` the percentage by which to scale the stack limit, or 0. A
 * function that can't be patched stays as it is, and the unit says why. After a failure the unit is empty. */
enum cg_skip_reason cg_sass_patch(struct cg_bytes bytes, const struct cg_sass_settings *settings, struct cg_unit *unit,
                                  unsigned *stack_growth);
