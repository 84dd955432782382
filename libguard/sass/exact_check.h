/*
 * The "exact check" decides whether an access is bad, and writes a record for the host. It gives the verdicts of
 * ptx/checks/exact_check.ptx. Each patched function has a copy, which a stub calls when its filter has failed.
 */
#pragma once

#include "libguard/sass/bounds.h"

/* The registers through which it is called. All are saved before, and restored after. */
enum {
    EXACT_PREDICATES = 0, /* the program's, a bit for each */
    EXACT_LINK = 2,
    EXACT_ADDRESS = 4, /* of the first byte that is used */
    EXACT_ROOT = 6,    /* or 0 */
    EXACT_START = 8,   /* the bounds of an array or a window, or 0 for the table's */
    EXACT_END = 10,
    EXACT_FOUND = 12, /* these four, and the pair at EXACT_TEMPORARY, take no argument */
    EXACT_SITE = 16,
    EXACT_FLAGS = 17,
    EXACT_PASSED = 18, /* where the root's cg_passed_root is among the parameters, or 0 */
    EXACT_TEMPORARY = 20,
};

/* This predicate says in which threads the access happens. */
#define EXACT_ACTIVE 0U

/* The bytes of EXACT_FLAGS. */
enum { EXACT_SIZE_SHIFT = 0, EXACT_UNUSED_SHIFT = 8, EXACT_ALIGNMENT_MASK_SHIFT = 16, EXACT_SPACE_SHIFT = 24 };
/* The access has 4 bytes, of which only one must be in bounds. */
#define EXACT_MAY_OVERHANG (1U << 31)
/* These bits, above the unused bytes, hold sass_access.used_word. The exact check sets the last if it is unwritten. */
#define EXACT_WORD_SHIFT 12
#define EXACT_WORD_MASK (7U << EXACT_WORD_SHIFT)
#define EXACT_IS_UNWRITTEN (1U << 15)

void sass_emit_exact_check(struct sass_code *code, const struct sass_source *source);
