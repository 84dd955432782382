/* The executable or shared library that an address is in. */
#pragma once

#include "libguard/support/basics.h"

struct cg_loaded_file {
    const char *path; /* NULL if the address is in none; lasts while the library is loaded */
    uint64_t size;
    uint64_t fingerprint; /* differs between builds */
};

/* Unlike dladdr, it takes no lock that is held while constructors run. */
struct cg_loaded_file cg_loaded_file_at(const void *address);
