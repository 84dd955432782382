/* The executable and its shared libraries. A record outlives its library, since stacks are shown long afterwards. */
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

/* A name under which the executable can be opened. */
const char *cg_program_file(void);

/* True if a library was unloaded since the last refresh. Needs no lock. */
bool cg_objects_stale(void);
/* The caller does the locking for these two. */
void cg_objects_refresh(void);
/* NULL for generated code. */
const struct cg_object *cg_object_at(uintptr_t address);

/* Tells builds apart by their program headers and notes. The notes are read from `file` if it is given, and otherwise
 * from memory, at `bias`. */
uint64_t cg_object_fingerprint(const ElfW(Phdr) * headers, size_t count, const uint8_t *file, uintptr_t bias);
