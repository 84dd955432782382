/* Writes the code that gets the bounds which a filter compares with. Terms are in state.h. */
#pragma once

#include "libguard/ptx/checks/state.h"

struct ptx_bounds {
    struct ptx_term start, end; /* no terms if the access has no bounds */
    int64_t size;               /* if it is a constant other than 0; then there is no term for the end */
};

/* One root's bounds, which later checks may use again. */
struct ptx_lookup {
    struct ptx_point valid_from;
    enum ptx_space space;
    struct ptx_root root;
    struct ptx_bounds bounds;
    bool is_uniform;    /* the root is the same in every thread */
    bool may_be_window; /* the root may be a generic address of shared or local memory */
};

/*
 * Starts to fetch bounds for use from `valid_from` on, unless that has been done. Finishing is a step of its own, so
 * that several lookups wait for memory together. `address` is needed only if the access has no root.
 */
struct ptx_lookup *ptx_start_bounds(struct ptx_checks *checks, const struct ptx_access *access, struct ptx_term address,
                                    struct ptx_point valid_from);
void ptx_finish_lookups(struct ptx_checks *checks);
/* Loads a texture's byte of cg_module_state.dead_textures into 32 bits. Any value of `handle` is safe to look up. */
struct ptx_term ptx_load_texture_mark(struct ptx_checks *checks, struct ptx_term handle);
