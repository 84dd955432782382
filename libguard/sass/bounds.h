/* Where the bounds of an access come from. Terms are in roots.h and plan.h. */
#pragma once

#include "libguard/instrument/twin.h"
#include "libguard/sass/assembler.h"
#include "libguard/sass/plan.h"

/* The function, or its twin (see instrument/twin.h), to which checks are being added. */
struct sass_copy {
    const struct sass_source *source;
    struct cg_twin *twin; /* NULL for the function itself */
};

/* A twin's two parameters start at these offsets in the parameters' bank. */
uint32_t sass_roots_at(const struct sass_source *source);
uint32_t sass_limits_at(const struct sass_copy *copy);
/* Lists the roots in a twin, and the limits for its loops, which get the first claim on the room for those. That must
 * be done before any code is written for it. */
void sass_list_roots(const struct sass_copy *copy, const struct sass_plan *plan);
/* Where the cg_passed_root of the access is in the parameters' bank, or 0 if it has none. */
uint32_t sass_passed_root_at(const struct sass_copy *copy, const struct sass_access *access);
/* The same for the twin's list, if the access may take its bounds from that. */
uint32_t sass_list_at(const struct sass_copy *copy, const struct sass_access *access);
/* Writes code that sets `place` to where the list's first entry is that doesn't end before the wide `key`, or else its
 * last. It changes `pair` and `predicate`. */
void sass_search_list(struct sass_code *code, unsigned place, uint32_t list_at, const unsigned key[2], unsigned pair,
                      unsigned predicate);
/* Whether the group's index alone can be tested, and the span for that. */
bool sass_span_of(const struct sass_access *leader, const struct sass_group *group, struct cg_indexed_span *span);
/* Where the group's limits are, or 0 if it has none: those of its index if that can be tested, and else the lowest and
 * the highest good value of its formula. */
uint32_t sass_passed_limits_at(const struct sass_copy *copy, const struct sass_access *leader,
                               const struct sass_group *group);

/* The size of the variable that is the access's root, or 0 if that is no variable. */
uint32_t sass_variable_size(const struct sass_source *source, const struct sass_access *access);

/* The part of shared, local or constant memory that a function may use. The hardware ignores an address's other bits.
 */
struct sass_window {
    uint32_t mask;
    uint32_t size;
    uint32_t more_at; /* where the driver puts a number to add to the size, in the parameters' bank; or 0 */
    bool is_stack;    /* it starts at the stack pointer, and that number is its end */
};

struct sass_window sass_window_of(const struct sass_source *source, const struct sass_address *address);

/* Writes code that replaces a page's entry in `entry` by its leaf's, if `has_entry` and there is a leaf. That predicate
 * is changed. `key` holds the address's low word, or is loaded from `load_key` if that isn't NULL. */
void sass_follow_leaf(struct sass_code *code, unsigned entry, unsigned has_entry, unsigned key,
                      const struct sass_origin *load_key, bool is_strong);
