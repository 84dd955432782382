#include "libguard/sass/groups.h"

#include <string.h>

bool sass_are_on_one_walk(const struct sass_access *a, const struct sass_access *b)
{
    const struct sass_formula *x = &a->formula, *y = &b->formula;
    return a->address.space == b->address.space && a->address.bank == b->address.bank &&
           a->address.is_generic == b->address.is_generic && a->address.guard == b->address.guard &&
           a->address.condition == b->address.condition && a->origin.has_root == b->origin.has_root &&
           a->origin.is_given == b->origin.is_given && a->origin.bank == b->origin.bank &&
           a->origin.offset == b->origin.offset && x->kind == y->kind &&
           memcmp(x->base, y->base, sizeof x->base) == 0 &&
           (!x->scale || !y->scale || memcmp(x->index, y->index, sizeof x->index) == 0);
}

static bool add_to_group(struct sass_plan *plan, uint32_t first_group, uint32_t member)
{
    const struct sass_access *access = &plan->accesses.items[member];
    const struct sass_address *address = &access->address;
    int32_t first = address->offset + access->unused_bytes, end = first + access->size;
    uint32_t number = first_group;
    for (; number < plan->groups.count; number++) {
        const struct sass_access *leader = &plan->accesses.items[plan->groups.items[number].leader];
        if (sass_are_on_one_walk(leader, access) && leader->formula.scale == access->formula.scale)
            break;
    }
    if (number == plan->groups.count &&
        !cg_vector_push(&plan->groups, (struct sass_group){member, first, end, 1, false}))
        return false;
    struct sass_group *group = &plan->groups.items[number];
    group->first = first < group->first ? first : group->first;
    group->end = end > group->end ? end : group->end;
    if (address->offset % address->size == 0 && !address->has_size_in_address && address->space != CG_SPACE_CONSTANT &&
        address->lanes == 32)
        group->alignment = (uint8_t)cg_max(group->alignment, address->size);
    return true;
}

/*
 * A group needs no test if it lies on a walk between two that span at least its bytes. With a 64-bit step, a walk could
 * wrap around between two good ends, but an address that far out faults by itself.
 */
static bool is_covered(struct sass_plan *plan, uint32_t first_group, const struct sass_group *group)
{
    const struct sass_access *leader = &plan->accesses.items[group->leader];
    struct sass_group *ends[2] = {NULL, NULL};
    for (struct sass_group *other = plan->groups.items + first_group; other < plan->groups.items + plan->groups.count;
         other++) {
        const struct sass_access *end = &plan->accesses.items[other->leader];
        if (other != group && sass_is_wide(&end->address) && sass_are_on_one_walk(end, leader) &&
            other->first <= group->first && other->end >= group->end && other->alignment >= group->alignment)
            ends[end->formula.scale > leader->formula.scale] = other;
    }
    if (ends[0] && ends[1])
        ends[1]->ends_walk = true;
    return ends[0] && ends[1];
}

static int by_checkpoint(const void *first, const void *second)
{
    const struct sass_access *a = first, *b = second;
    if (a->checkpoint != b->checkpoint)
        return a->checkpoint < b->checkpoint ? -1 : 1;
    return a->index != b->index ? (a->index < b->index ? -1 : 1) : a->address.space - b->address.space;
}

bool sass_form_groups(struct sass_plan *plan)
{
    if (plan->accesses.count)
        qsort(plan->accesses.items, plan->accesses.count, sizeof *plan->accesses.items, by_checkpoint);
    uint32_t number = 0;
    CG_VECTOR_EACH (checkpoint, &plan->checkpoints) {
        checkpoint->first_access = number;
        checkpoint->first_group = (uint32_t)plan->groups.count;
        for (; number < plan->accesses.count && plan->accesses.items[number].checkpoint == checkpoint->index; number++)
            if (!add_to_group(plan, checkpoint->first_group, number))
                return false;
        for (size_t i = plan->groups.count; i-- > checkpoint->first_group;)
            if (is_covered(plan, checkpoint->first_group, &plan->groups.items[i]))
                plan->groups.items[i] = plan->groups.items[--plan->groups.count];
        checkpoint->end_access = number;
        checkpoint->end_group = (uint32_t)plan->groups.count;
    }
    return true;
}
