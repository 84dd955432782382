/* Finds the library's own function behind each of ours. A process may hold several copies of one library. */
#pragma once

#include "shim/libraries/functions.h"

/* Where the calls go that one file makes to one function, by one route. It lasts until the process ends. */
struct cg_call_site {
    struct cg_call_site *next;
    uintptr_t start, size; /* of the caller's code */
    enum cg_route route;
    bool is_vendors; /* the caller is one of NVIDIA's libraries */
    void *real;
    void *copy; /* a handle of the library that has `real` */
};

/* `real` is NULL if no library has the function. Takes the loader's lock the first time. */
struct cg_call_site cg_call_site_of(struct cg_library_function *function, enum cg_route route, const void *caller);
/* Returns our entry point if it can stand in for `found`, which the program has looked up; else NULL. */
void *cg_entry_in_place_of(struct cg_library_function *function, void *found);

/* Remembers another function of the library's, for each copy of it. */
struct cg_getter {
    struct cg_getter *next;
    void *copy, *function;
};

/* NULL if that copy lacks it. */
void *cg_getter_of(struct cg_getter *_Atomic *known, void *copy, const char *symbol);
bool cg_is_vendor_code(const void *address);
