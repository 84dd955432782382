/*
 * A "nest filter" stands before a nest of loops, and tests the envelopes (see envelopes.h) of the addresses inside. If
 * it passes, the filters that it covers are skipped. If it fails, nothing is reported and those filters run, so it may
 * take in accesses that never happen. Other terms are in state.h.
 */
#pragma once

#include "libguard/ptx/checks/envelopes.h"
#include "libguard/ptx/checks/plan.h"
#include "libguard/ptx/emit/copies.h"

/* A filter in a loop: a checkpoint's, or the one before an inner loop. */
struct ptx_inner_filter {
    const ptx_groups *groups;
    uint32_t block;                      /* its accesses happen only if this block runs */
    const struct ptx_term **nest_failed; /* its member of that name */
};

typedef PTX_LIST(struct ptx_inner_filter) ptx_inner_filters;

/* The groups that a nest filter covers, with their terms. Each base is the low end of an envelope. */
struct ptx_nest_filter {
    ptx_groups groups;
    PTX_LIST(struct ptx_group_terms) terms;
    struct ptx_term is_unsure;
    struct ptx_term *failed; /* the caller must set this */
};

struct ptx_nests {
    struct ptx_nest *nest;
    ptx_inner_filters *candidates; /* for each loop */
};

struct ptx_nests ptx_find_nests(struct ptx_checks *checks);
/* Keeps the loop's candidates that its nest filter can cover and no outer one has. False if there are none. */
bool ptx_choose_nest_filter(const struct ptx_nests *nests, uint32_t loop);
/* Emits the envelopes for those, and marks them as covered. */
struct ptx_nest_filter ptx_start_nest_filter(const struct ptx_nests *nests, uint32_t loop);
/*
 * If one nest filter covers every filter in the loop, threads that pass it can run a copy with no branches added. This
 * then returns that filter's `failed` and fills in `copy`, and the filters inside lose their own branches. Else NULL.
 */
const struct ptx_term *ptx_choose_copy(struct ptx_checks *checks, uint32_t loop, struct ptx_copy *copy);
