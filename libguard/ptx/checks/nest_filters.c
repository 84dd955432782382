/* Chooses the filters that each nest filter covers. Terms are in nest_filters.h. */
#include "libguard/ptx/checks/nest_filters.h"
#include "libguard/ptx/checks/roots.h"

#define MAX_LEVELS 4U  /* loops around a filter that are tried */
#define MAX_GROUPS 64U /* in one nest filter */

static void offer(const struct ptx_nests *nests, struct ptx_inner_filter filter, uint32_t loop)
{
    const struct ptx_function *function = nests->nest->checks->function;
    for (unsigned level = 0; loop != PTX_NONE && level < MAX_LEVELS; level++, loop = function->loops.items[loop].parent)
        ptx_push(function->arena, &nests->candidates[loop], filter);
}

/*
 * A guard that changes from one iteration to the next is mostly there to keep an index in range, so the envelope would
 * overshoot. Where limits make the checkpoint cheap anyway, a nest filter would then only add to its cost.
 */
static bool is_better_alone(const struct ptx_checks *checks, uint32_t loop, const ptx_groups *groups)
{
    bool has_changing_guard = false;
    for (const struct ptx_group *group = groups->items; group < groups->items + groups->count; group++) {
        if (!group->limit)
            return false;
        for (uint32_t i = 0; i < group->guards.count; i++)
            has_changing_guard |= !ptx_is_invariant(checks, loop, &group->guards.items[i]);
    }
    return has_changing_guard;
}

struct ptx_nests ptx_find_nests(struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    if (!function->loops.count || function->job->settings->plain)
        return (struct ptx_nests){0};
    struct ptx_nests nests = {ptx_new_nest(checks), ptx_new(function->arena, ptx_inner_filters, function->loops.count)};
    for (uint32_t i = 0; i < function->order.count; i++) {
        uint32_t block = function->order.items[i], loop = function->blocks.items[block].loop;
        if (loop == PTX_NONE)
            continue;
        struct ptx_loop_plan *plan = &checks->loops[loop];
        uint32_t parent = function->loops.items[loop].parent;
        if (function->loops.items[loop].header == block && plan->groups.count)
            offer(&nests, (struct ptx_inner_filter){&plan->groups, block, &plan->nest_failed}, parent);
        /* An inner loop may be short, and then a nest filter at each entry costs more than its checkpoints do. */
        for (uint32_t k = 0; k < checks->checkpoints[block].count; k++) {
            struct ptx_checkpoint *checkpoint = &checks->checkpoints[block].items[k];
            if (parent != PTX_NONE || !is_better_alone(checks, loop, &checkpoint->groups))
                offer(&nests, (struct ptx_inner_filter){&checkpoint->groups, block, &checkpoint->nest_failed},
                      parent == PTX_NONE ? loop : parent);
        }
    }
    return nests;
}

/* Adds all of a filter's groups to the nest filter, or none. */
static bool cover(struct ptx_nest *nest, const struct ptx_inner_filter *filter, struct ptx_nest_filter *outer)
{
    const struct ptx_function *function = nest->checks->function;
    struct ptx_search search = {function, nest->checks->loops[nest->loop].point, NULL, NULL};
    uint32_t before = outer->groups.count;
    if (*filter->nest_failed || before + filter->groups->count > MAX_GROUPS)
        return false;
    for (uint32_t i = 0; i < filter->groups->count; i++) {
        const struct ptx_group *group = &filter->groups->items[i];
        const struct ptx_access *leader = group->leader;
        struct ptx_envelope envelope = {0};
        if (leader->size && !ptx_is_fetch(leader) && !ptx_is_tile(leader) && leader->space != SPACE_CLUSTER &&
            ptx_can_find_root(&search, leader->origin))
            envelope = ptx_base_envelope(nest, leader, filter->block);
        if (!envelope.low.bits) {
            outer->groups.count = outer->terms.count = before;
            return false;
        }
        struct ptx_group_terms terms = {.base = envelope.low,
                                        .first = ptx_constant(group->low, envelope.low.bits),
                                        .last = ptx_constant(group->high - 1, envelope.low.bits),
                                        .grain = envelope.grain};
        terms.spread = ptx_resize(&nest->checks->code, envelope.spread, envelope.low.bits, false);
        terms.guard = ptx_may_happen(nest, filter->block, &group->guards);
        ptx_push(function->arena, &outer->groups, *group);
        ptx_push(function->arena, &outer->terms, terms);
    }
    return true;
}

/* Only writing an envelope shows whether there is one, so this writes them all and then takes the text back. */
bool ptx_choose_nest_filter(const struct ptx_nests *nests, uint32_t loop)
{
    if (!nests->nest || !nests->candidates[loop].count || !nests->nest->checks->loops[loop].has_entry)
        return false;
    struct ptx_checks *checks = nests->nest->checks;
    ptx_inner_filters *candidates = &nests->candidates[loop];
    struct ptx_nest_filter trial = {0};
    uint32_t kept = 0;
    ptx_insert_at(&checks->code, checks->loops[loop].point, PHASE_CHECK);
    ptx_enter_nest(nests->nest, loop);
    for (uint32_t i = 0; i < candidates->count; i++)
        if (cover(nests->nest, &candidates->items[i], &trial))
            candidates->items[kept++] = candidates->items[i];
    ptx_discard_insertion(&checks->code);
    candidates->count = kept;
    return kept;
}

struct ptx_nest_filter ptx_start_nest_filter(const struct ptx_nests *nests, uint32_t loop)
{
    const ptx_inner_filters *chosen = &nests->candidates[loop];
    struct ptx_nest_filter outer = {.failed = ptx_new(nests->nest->checks->function->arena, struct ptx_term, 1)};
    ptx_enter_nest(nests->nest, loop);
    for (uint32_t i = 0; i < chosen->count; i++)
        if (cover(nests->nest, &chosen->items[i], &outer))
            *chosen->items[i].nest_failed = outer.failed;
    outer.is_unsure = nests->nest->is_unsure;
    return outer;
}

/* Notes that a filter has this nest filter, and returns whether it is the same as the others' so far. */
static bool agrees(const struct ptx_term **common, const struct ptx_term *failed)
{
    *common = *common ? *common : failed;
    return failed && failed == *common && failed->bits;
}

static const struct ptx_term *common_nest_filter(const struct ptx_checks *checks, uint32_t loop,
                                                 const struct ptx_copy *copy)
{
    const struct ptx_function *function = checks->function;
    const struct ptx_term *common = NULL;
    for (uint32_t b = copy->first; b <= copy->last; b++) {
        const struct ptx_block *block = &function->blocks.items[b];
        for (uint32_t k = 0; k < checks->checkpoints[b].count; k++)
            if (!ptx_loop_contains(function, loop, b) || checks->checkpoints[b].items[k].early_loads.count ||
                !agrees(&common, checks->checkpoints[b].items[k].nest_failed))
                return NULL;
        for (uint32_t k = 0; k < block->successors.count; k++) {
            uint32_t next = function->blocks.items[block->successors.items[k]].loop;
            if (next == PTX_NONE || function->loops.items[next].entry != b)
                continue;
            /* The checks before a loop stand in its entry, even if that is the way out of this one. */
            if (next == loop || !ptx_loop_contains(function, loop, block->successors.items[k]) ||
                (checks->loops[next].groups.count && !agrees(&common, checks->loops[next].nest_failed)))
                return NULL;
        }
    }
    return common;
}

const struct ptx_term *ptx_choose_copy(struct ptx_checks *checks, uint32_t loop, struct ptx_copy *copy)
{
    const struct ptx_function *function = checks->function;
    if (!checks->loops[loop].has_entry || !ptx_can_copy_loop(function, loop, copy))
        return NULL;
    const struct ptx_term *failed = common_nest_filter(checks, loop, copy);
    if (!failed)
        return NULL;
    for (uint32_t b = copy->first; b <= copy->last; b++) {
        uint32_t inner = function->blocks.items[b].loop;
        checks->code.is_rare[b] = true;
        for (uint32_t k = 0; k < checks->checkpoints[b].count; k++)
            checks->checkpoints[b].items[k].nest_failed = &ptx_no_term;
        if (inner < loop && function->loops.items[inner].header == b)
            checks->loops[inner].nest_failed = &ptx_no_term;
    }
    copy->labels = checks->code.label_count;
    checks->code.label_count += copy->last - copy->first + 2;
    return failed;
}
