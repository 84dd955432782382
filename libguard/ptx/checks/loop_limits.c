#include "libguard/ptx/checks/loop_limits.h"
#include "libguard/ptx/checks/bounds.h"
#include "libguard/ptx/checks/indices.h"
#include "libguard/ptx/checks/plan.h"

#define MAX_LIMITS 6U /* for one loop */

struct ptx_limit {
    const struct ptx_group *group; /* the first of those that share it */
    struct ptx_index index;
    struct ptx_term lowest, highest;
};

static bool is_looked_up(const struct ptx_loop_plan *plan, const struct ptx_access *access)
{
    for (uint32_t i = 0; i < plan->lookups.count; i++)
        if (ptx_same_root(plan->lookups.items[i]->origin, access->origin))
            return plan->lookups.items[i]->space == access->space;
    return false;
}

static bool serves(const struct ptx_limit *limit, const struct ptx_group *group, struct ptx_index index)
{
    const struct ptx_access *first = limit->group->leader, *leader = group->leader;
    return limit->index.array->value == index.array->value && limit->index.scale == index.scale &&
           limit->index.is_signed == index.is_signed && limit->group->low == group->low &&
           limit->group->high == group->high && ptx_same_root(first->origin, leader->origin) &&
           first->alignment == leader->alignment && first->offset == leader->offset;
}

static const struct ptx_limit *limit_for(struct ptx_checks *checks, uint32_t loop, const struct ptx_group *group)
{
    struct ptx_loop_plan *plan = &checks->loops[loop];
    const struct ptx_access *leader = group->leader;
    if (!leader->size || ptx_is_fetch(leader) || !is_looked_up(plan, leader))
        return NULL;
    struct ptx_index index = ptx_index_of(checks->function, leader);
    if (!index.operand || (index.scale & (index.scale - 1)) || index.array->kind != OPERAND_REGISTER ||
        !ptx_is_invariant(checks, loop, index.array))
        return NULL;
    for (uint32_t i = 0; i < plan->limits.count; i++)
        if (serves(plan->limits.items[i], group, index))
            return plan->limits.items[i];
    if (plan->limits.count == MAX_LIMITS)
        return NULL;
    struct ptx_limit *limit = ptx_new(checks->function->arena, struct ptx_limit, 1);
    *limit = (struct ptx_limit){.group = group, .index = index};
    ptx_push(checks->function->arena, &plan->limits, limit);
    return limit;
}

void ptx_choose_limits(struct ptx_checks *checks)
{
    for (uint32_t block = 0; block < checks->function->blocks.count; block++) {
        uint32_t loop = checks->function->blocks.items[block].loop;
        for (uint32_t k = 0; loop != PTX_NONE && k < checks->checkpoints[block].count; k++) {
            ptx_groups *groups = &checks->checkpoints[block].items[k].groups;
            for (uint32_t i = 0; i < groups->count; i++)
                if (!ptx_may_be_merged(groups, &groups->items[i]))
                    groups->items[i].limit = limit_for(checks, loop, &groups->items[i]);
        }
    }
}

static void emit_limit(struct ptx_code *code, struct ptx_limit *limit, struct ptx_bounds bounds)
{
    const struct ptx_access *leader = limit->group->leader;
    struct ptx_index index = limit->index;
    struct ptx_term array = ptx_evaluate(code, index.array, 64);
    struct ptx_term shift = ptx_constant(__builtin_ctzll((uint64_t)index.scale), 32);
    struct ptx_term lowest = ptx_offset(code, bounds.start, -limit->group->low);
    struct ptx_term highest = ptx_offset(code, bounds.end, -limit->group->high);
    /* This comes before the subtractions, since a wild pointer could make an empty range wrap around. */
    struct ptx_term is_empty = ptx_compare(code, "gt", 's', lowest, highest, ptx_no_term);
    /* The quotient is rounded up after the shift, where adding to it can't overflow. */
    lowest =
        ptx_offset(code, ptx_binary(code, "shr.s", ptx_offset(code, ptx_subtract(code, lowest, array), -1), shift), 1);
    highest = ptx_binary(code, "shr.s", ptx_subtract(code, highest, array), shift);
    lowest = ptx_binary(code, "max.s", lowest, ptx_constant(index.is_signed ? INT32_MIN : 0, 64));
    highest = ptx_binary(code, "min.s", highest, ptx_constant(index.is_signed ? INT32_MAX : (int64_t)UINT32_MAX, 64));
    is_empty = ptx_compare(code, "gt", 's', lowest, highest, is_empty);
    struct ptx_term phase = ptx_offset(code, ptx_resize(code, array, 32, false), leader->offset % leader->alignment);
    phase = ptx_binary(code, "and.b", phase, ptx_constant(leader->alignment - 1, 32));
    is_empty = ptx_compare(code, "ne", 'u', phase, ptx_constant(0, 32), is_empty);
    limit->lowest = ptx_select(code, is_empty, ptx_constant(1, 32), ptx_resize(code, lowest, 32, false));
    limit->highest = ptx_select(code, is_empty, ptx_constant(0, 32), ptx_resize(code, highest, 32, false));
}

void ptx_emit_limits(struct ptx_checks *checks, uint32_t loop)
{
    const struct ptx_loop_plan *plan = &checks->loops[loop];
    struct ptx_point header = {checks->function->loops.items[loop].header, 0};
    const struct ptx_lookup *lookups[MAX_LIMITS];
    uint32_t count = plan->limits.count;
    for (uint32_t i = 0; i < count; i++)
        lookups[i] = ptx_start_bounds(checks, plan->limits.items[i]->group->leader, ptx_no_term, header);
    ptx_finish_lookups(checks);
    for (uint32_t i = 0; i < count; i++)
        emit_limit(&checks->code, plan->limits.items[i], lookups[i]->bounds);
}

struct ptx_term ptx_test_limit(struct ptx_checks *checks, const struct ptx_group *group, struct ptx_term failed)
{
    struct ptx_index index = ptx_index_of(checks->function, group->leader);
    struct ptx_term value = ptx_evaluate(&checks->code, index.operand, 32);
    char sign = index.is_signed ? 's' : 'u';
    failed = ptx_compare(&checks->code, "lt", sign, value, group->limit->lowest, failed);
    return ptx_compare(&checks->code, "gt", sign, value, group->limit->highest, failed);
}
