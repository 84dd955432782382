/* Merges accesses that one pair of comparisons can cover. */
#include "libguard/ptx/checks.h"

/* Only the latest groups are searched, which keeps this linear. */
#define MOST_SEARCHED 64U

static bool same_operand(const struct ptx_operand *a, const struct ptx_operand *b)
{
    if (a->kind != b->kind || a->is_negated != b->is_negated)
        return false;
    return a->kind == OPERAND_REGISTER ? a->value == b->value : a->id == b->id;
}

static bool same_guards(const struct ptx_guards *a, const struct ptx_guards *b)
{
    for (uint32_t i = 0; i < a->count && i < b->count; i++)
        if (!same_operand(&a->items[i], &b->items[i]))
            return false;
    return a->count == b->count;
}

static bool can_join(const struct ptx_access *leader, const struct ptx_access *access)
{
    return leader->size && access->size && leader->space == access->space &&
           same_operand(&leader->base, &access->base) && ptx_same_root(leader->origin, access->origin) &&
           (leader->offset - access->offset) % (int64_t)cg_min(leader->alignment, access->alignment) == 0;
}

struct ptx_group *ptx_find_group(const ptx_groups *groups, const struct ptx_access *access,
                                 const struct ptx_guards *guards)
{
    for (uint32_t i = groups->count; i-- && groups->count - i <= MOST_SEARCHED;)
        if (can_join(groups->items[i].leader, access) && same_guards(&groups->items[i].guards, guards))
            return &groups->items[i];
    return NULL;
}

void ptx_add_to_groups(struct ptx_checks *checks, ptx_groups *groups, const struct ptx_access *access,
                       const struct ptx_guards *guards)
{
    struct ptx_arena *arena = checks->function->arena;
    int64_t low = access->offset + access->unused_bytes, high = low + access->size;
    struct ptx_group *group = ptx_find_group(groups, access, guards);
    if (!group) {
        ptx_push(arena, groups, (struct ptx_group){.leader = access, .guards = *guards, .low = low, .high = high});
        group = &groups->items[groups->count - 1];
    }
    ptx_push(arena, &group->members, access);
    group->leader = access->alignment > group->leader->alignment ? access : group->leader;
    group->low = low < group->low ? low : group->low;
    group->high = high > group->high ? high : group->high;
}
