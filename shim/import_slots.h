/*
 * Finds and changes the slots through which a loaded file calls exported functions. Unlike an export of ours, this
 * affects one file alone, so a process may hold several copies of a library, and weak references stay as they were.
 */
#pragma once

#include "libguard/support/basics.h"

#include <link.h>

struct cg_linked_file {
    char *name; /* empty for the program */
    uintptr_t bias;
    uintptr_t sealed_start, sealed_end; /* the pages that the loader has made read-only */
    const ElfW(Dyn) * dynamic;
    void *handle;
};

struct cg_import_slot {
    const char *symbol;
    bool is_defined_here;
    void **address;
    size_t next; /* where the search goes on; 0 at first */
};

/* `is_wanted` runs under the lock of the loader's list, and its file has no handle yet. The loader's main lock is taken
 * only if some file is wanted. */
void cg_linked_files_visit(bool (*is_wanted)(const struct cg_linked_file *),
                           void (*visit)(const struct cg_linked_file *));
/* Whether the file is linked to a library whose name starts with `prefix`. */
bool cg_linked_file_needs(const struct cg_linked_file *file, const char *prefix);

bool cg_import_slot_next(const struct cg_linked_file *file, struct cg_import_slot *slot);
/* The function that a call through the slot reaches, or NULL if that isn't the one that the loader would choose now. */
void *cg_import_slot_target(const struct cg_linked_file *file, const struct cg_import_slot *slot);
bool cg_import_slot_write(const struct cg_linked_file *file, const struct cg_import_slot *slot, void *function);

/* Sends a library's calls of its own function to `ours`, after storing that function in `*real`. The library then stays
 * loaded. False if it makes no such calls through a slot, or they reach another file's function. */
bool cg_redirect_own_calls(const struct cg_linked_file *library, const char *symbol, void *ours, void *real);
