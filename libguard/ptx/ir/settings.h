/* What the caller of cg_ptx_rewrite() chooses, and what it is told about a failure. */
#pragma once

#include <stdbool.h>

struct cg_ptx_settings {
    bool plain;                  /* call the exact check at every access, with no filters; tests compare with this */
    bool provenance;             /* if false, an address in any live buffer is accepted */
    bool twins;                  /* give kernels a second copy that takes bounds with its launch */
    bool init_check;             /* also report the use of memory that was never written */
    bool relocatable;            /* other units are linked to this one, and may call its functions */
    bool state_in_global_memory; /* for a unit that has no constant memory to spare */
    unsigned unit;               /* keeps the names that we add apart from those in the other units of a link */
    unsigned arch;               /* the GPU that will run it, such as 90 */
    unsigned newest_isa; /* the newest PTX version that the assembler takes, such as 90; 0 means the text's own */
    void *user;
    /* Chooses the kernels that get checks. If it is NULL, all do. */
    bool (*wants_kernel)(void *user, const char *name);
    /* How many registers the original machine code uses; 0, or a NULL callback, if that isn't known. */
    unsigned (*original_registers)(void *user, const char *name);
};

struct cg_ptx_error {
    unsigned line, column;
    char message[160];
};
