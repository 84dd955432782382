/*
 * A kernel's "twin" is a second copy of it, which takes the bounds of its pointer parameters with each launch and so
 * needn't look them up. It has two more parameters: an array of cg_passed_root, and one of cg_passed_limit (see
 * kernels/checks_abi.h). The program's handle keeps the first copy, so a launch that we don't see is still safe.
 *
 * Machine code may show that an address comes from the parameters, but not from which, as in torch.cat. The first array
 * then goes on with a "list" of the pools' objects that the parameters point into, by address. If its first label isn't
 * CG_PASSED_PIECE, the list is unused, and such addresses are looked up in the table.
 */
#pragma once

#include "kernels/checks_abi.h"
#include "libguard/support/basics.h"

#define CG_MAX_PASSED_ROOTS 16U /* with the list */
#define CG_LIST_LENGTH 8U       /* a power of two */
#define CG_MAX_PASSED_LIMITS 32U
#define CG_MAX_TWIN_PARAMETERS 128U /* with our two */

/* Where a root is among the kernel's own parameters. */
struct cg_root_place {
    uint16_t parameter, offset;
};

enum cg_index_type {
    CG_INDEX_NONE, /* it is always 0 */
    CG_INDEX_SIGNED,
    CG_INDEX_UNSIGNED,
    /* There is no index. The limit is one 64-bit address: the lowest or highest at which the span may be based. */
    CG_INDEX_LOWEST_BASE,
    CG_INDEX_HIGHEST_BASE,
};

/* The bytes from `first` to `last` after root + scale * index, for a 32-bit index. */
struct cg_indexed_span {
    int32_t scale, first, last;
    uint8_t root;
    uint8_t index_type;
    uint8_t alignment, phase; /* root + phase must be a multiple of the alignment, as the scale is */
};

/* What a twin expects in its two arrays. */
struct cg_twin {
    uint32_t own_parameters; /* how many come before those */
    uint32_t root_count, limit_count;
    uint32_t list_length;     /* CG_LIST_LENGTH or 0 */
    uint32_t lookup_count;    /* its accesses that still take their bounds from the table */
    uint32_t announces_traps; /* it can trap only by an assertion, and says so first: see CG_ASSERTING_LAUNCH_AT */
    struct cg_root_place roots[CG_MAX_PASSED_ROOTS];
    struct cg_indexed_span limits[CG_MAX_PASSED_LIMITS];
};

static inline uint32_t cg_twin_roots_size(const struct cg_twin *twin)
{
    return (twin->root_count + twin->list_length) * (uint32_t)sizeof(struct cg_passed_root);
}

/* A name that demangles as the kernel's does, so that profilers show no difference. NULL if there is none, or when out
 * of memory. The caller frees it. */
char *cg_twin_name(const char *kernel);
/* The indices at which the span is aligned, and inside `bounds`. */
struct cg_passed_limit cg_limit_of(const struct cg_indexed_span *span, uint64_t root, struct cg_bounds bounds);
