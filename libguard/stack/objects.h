/* Lists the loaded objects: the executable and its shared libraries. An entry is kept after its library is unloaded,
 * because a stack may be shown long after it was captured. */
#pragma once

#include "libguard/support/basics.h"

#include <link.h>

struct cg_object {
    struct cg_object *next;
    char *path;
    uintptr_t bias, start, end;
    uint64_t fingerprint, name_hash;
    bool is_program, is_ours;
    _Atomic bool loaded;
    bool seen; /* scratch for cg_objects_refresh */
};

/* Returns a path by which the executable can be opened. */
const char *cg_program_file(void);

/* True if a library was unloaded since the last refresh. Needs no lock. */
bool cg_objects_stale(void);
/* How many libraries had been unloaded by the last refresh. Needs no lock. */
uint64_t cg_objects_unloaded(void);
/* The caller of these two holds cg_stack_store_lock. */
void cg_objects_refresh(void);
/* Returns the loaded object that holds `address`, or NULL, as for code that a JIT compiler generated. */
const struct cg_object *cg_object_at(uintptr_t address);

/* Returns a hash of the program headers and notes, which tells different builds of an object apart. The notes are read
 * from the mapped `file` if it is given, and otherwise from the object that is loaded at `bias`. */
uint64_t cg_object_fingerprint(const ElfW(Phdr) * headers, size_t count, const uint8_t *file, uintptr_t bias);
