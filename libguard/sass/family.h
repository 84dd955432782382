/* What differs between the families of GPU whose machine code we can patch. */
#pragma once

#include "libguard/sass/word.h"

struct sass_family {
    unsigned first_arch, last_arch;
    bool is_proven;          /* patched code has run on such a GPU */
    bool has_descriptors;    /* a global address may name a uniform register that holds its cache policy */
    bool has_split_offsets;  /* the low bits of a branch's offset lie apart from the rest */
    uint8_t weak, strong;    /* the memory orders of a cached access, and of one that all of the GPU sees */
    uint16_t shared_before;  /* bytes of shared memory that the system keeps before the program's */
    uint16_t shared_after;   /* or after it */
    uint8_t atomic_bytes[8]; /* by an atomic's type field; 0 if that is no type */
};

/* In constant bank 0, the driver's values come before the parameters. */
#define SASS_STACK_TOP_AT 0x28U
#define SASS_DYNAMIC_SHARED_AT 0x2cU

/* NULL for an architecture that we leave alone. */
const struct sass_family *sass_family_of(unsigned arch);

/* The bytes from the instruction after a branch, call or return to its target. */
int64_t sass_branch_offset(const struct sass_family *family, sass_word word);
sass_word sass_with_branch_offset(const struct sass_family *family, sass_word word, int64_t offset);
