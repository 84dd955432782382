/* Adds access checks to one unit of PTX. Pure: text in, text out, no driver and no global state. */
#pragma once

#include "libguard/support/access.h"
#include "libguard/support/basics.h"
#include "libguard/support/text.h"

/* One checked access. A record from the device names it by its index. */
struct cg_ptx_site {
    uint32_t function; /* index into the unit's functions */
    uint32_t file;     /* index into the unit's files; meaningless when `line` is 0 */
    uint32_t line;     /* the user's own line, where the access was inlined from a header; 0 if unknown */
    uint32_t ptx_line;
    enum cg_access access;
};

struct cg_ptx_function {
    char *name; /* mangled */
    bool is_kernel;
    bool excluded;               /* a kernel that `wants_kernel` turned down, left as it was */
    uint32_t checked_accesses;   /* with a check, or proved to need none */
    uint32_t unchecked_accesses; /* instructions that touch memory in a way that we don't know */
};

struct cg_ptx_settings {
    bool plain;                  /* one exact check before each access: the reference for the tuned checks */
    bool provenance;             /* false accepts an address in any live buffer */
    bool relocatable;            /* other units are linked to this one, and may call its functions */
    bool goes_to_linker;         /* it is assembled as an object, even if no other unit joins it */
    bool state_in_global_memory; /* for a unit that has no constant memory to spare */
    unsigned unit;               /* keeps the names that we add apart from those in the other units of a link */
    unsigned arch;               /* the GPU that will run it, such as 90 */
    unsigned newest_isa; /* the newest PTX version that the assembler takes, such as 90; 0 means the text's own */
    void *user;
    /* NULL wants every kernel. */
    bool (*wants_kernel)(void *user, const char *name);
    /* How many registers the original machine code uses; 0, or a NULL callback, if that isn't known. */
    unsigned (*original_registers)(void *user, const char *name);
};

struct cg_ptx_unit {
    struct cg_text text;
    char state_name[48]; /* the variable that holds the unit's struct cg_module_state; empty if it has no sites */
    struct cg_ptx_site *sites;
    struct cg_ptx_function *functions; /* those defined here */
    char **files;
    size_t site_count, function_count, file_count;
};

struct cg_ptx_error {
    unsigned line, column;
    char message[160];
};

/* On failure, out of memory included, fills `error` and leaves `unit` empty. `text` need not end in NUL. */
bool cg_ptx_rewrite(const char *text, size_t length, const struct cg_ptx_settings *settings, struct cg_ptx_unit *unit,
                    struct cg_ptx_error *error);
void cg_ptx_unit_free(struct cg_ptx_unit *unit);

/* The most registers with which a kernel keeps its occupancy, and so every launch that worked, at any block size. */
unsigned cg_ptx_register_limit(unsigned original_registers, unsigned arch);
