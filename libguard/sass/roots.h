/*
 * Traces each 64-bit address back to its "root": a pointer in a constant bank, which a stub can load again. Only the
 * high words of values are followed, since no 32-bit number is added to one of those. A root in doubt is no root.
 */
#pragma once

#include "libguard/sass/flow.h"

struct sass_origin {
    bool has_root;
    bool is_rounded; /* the address was rounded down to a word, as for an atomic on a smaller value */
    uint8_t bank;    /* SASS_PARAMETER_BANK or SASS_ADDRESS_BANK */
    uint16_t offset;
    bool is_given;      /* it has no root, but any pointer that it comes from is among the parameters */
    bool may_be_loaded; /* it has no root, but may be a pointer from memory plus a plain integer */
    /* What the operands a, b and c hold, and the high word of c. An address's base counts as c. */
    uint16_t copies[4];
};

/* A register may hold an unchanged copy of a root's word, or of a word of a 64-bit value that was loaded. 0 is neither.
 */
enum { SASS_LOADED_LOW = 1, SASS_LOADED_HIGH };
uint16_t sass_copy_of(unsigned bank, uint32_t offset);

/* The origin of each instruction's first address. NULL when out of memory; the caller frees it. */
struct sass_origin *sass_find_origins(const struct sass_function *function);
/* The parameter that holds a pointer at this place, or the variable whose address is there. NULL if there is none. */
const struct sass_constant *sass_root_at(const struct sass_source *source, unsigned bank, uint32_t offset);
