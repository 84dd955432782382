/* Finds the executable or shared library that an address of this process lies in. */
#pragma once

#include "libguard/support/basics.h"

struct cg_loaded_file {
    const char *path;     /* NULL if the address is in no file; valid for as long as the library is loaded */
    bool is_program;      /* the executable, whose `path` is only the name that it was started by */
    uintptr_t bias;       /* what the loader has added to the file's own addresses */
    uint64_t size;        /* of the parts that are loaded */
    uint64_t fingerprint; /* differs between builds */
};

/* Unlike dladdr, this doesn't take the loader's main lock, which is held while a library's constructors run. */
struct cg_loaded_file cg_loaded_file_at(const void *address);
