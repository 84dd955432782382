/* Gathers accesses into groups, so that one pair of comparisons covers p[0], p[1] and p[2]. Terms are in state.h. */
#pragma once

#include "libguard/ptx/checks/state.h"

#define PTX_MAX_GUARDS 4

/* Predicates that are all true when an access happens. */
struct ptx_guards {
    struct ptx_operand items[PTX_MAX_GUARDS];
    uint32_t count;
};

/* Accesses at constant offsets from one base, under the same guards. They are the group's "members". */
struct ptx_group {
    PTX_LIST(const struct ptx_access *) members;
    const struct ptx_access *leader; /* the member with the largest alignment; if it is aligned, all are */
    struct ptx_guards guards;
    int64_t low, high;             /* the bytes touched, from the base; without the size, if that varies */
    const struct ptx_limit *limit; /* the indices that are good throughout its loop, or NULL; see loop_limits.h */
};

typedef PTX_LIST(struct ptx_group) ptx_groups;

/* The registers and constants that describe a group at the point where its check is being written. */
struct ptx_group_terms {
    struct ptx_term base, guard, size;
    struct ptx_term first, last;   /* the bytes touched, from the base; without the size, if that varies */
    struct ptx_term spread, grain; /* in a nest filter: the rest of the base's envelope; see envelopes.h */
    struct ptx_lookup *lookup;
    struct ptx_term texture_mark; /* what fetches have in place of a lookup */
    bool is_merged;               /* an earlier group's terms cover it */
};

struct ptx_group *ptx_find_group(const ptx_groups *groups, const struct ptx_access *access,
                                 const struct ptx_guards *guards);
void ptx_add_to_groups(struct ptx_checks *checks, ptx_groups *groups, const struct ptx_access *access,
                       const struct ptx_guards *guards);
bool ptx_may_be_merged(const ptx_groups *groups, const struct ptx_group *group);
/* Lets one filter serve groups that differ only in offsets and guards, as the loads of a masked tile do. */
void ptx_merge_guarded_groups(struct ptx_checks *checks, const ptx_groups *groups, struct ptx_group_terms *terms);
