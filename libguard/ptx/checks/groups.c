/* Forms groups of accesses, and merges groups that differ only in their guards. Terms are in state.h. */
#include "libguard/ptx/checks/groups.h"

#include <stdlib.h>

/* Only this many of the latest groups are searched, which keeps the time linear. */
#define MAX_SEARCHED 64U
/* Fewer groups than this are cheaper to filter one by one than to merge. */
#define MIN_MERGED 3U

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
    bool sizes_agree = leader->tile_layout ? leader->tile_layout == access->tile_layout : leader->size && access->size;
    return sizes_agree && ptx_is_fetch(leader) == ptx_is_fetch(access) && leader->space == access->space &&
           same_operand(&leader->base, &access->base) && ptx_same_root(leader->origin, access->origin) &&
           (leader->offset - access->offset) % (int64_t)cg_min(leader->alignment, access->alignment) == 0;
}

struct ptx_group *ptx_find_group(const ptx_groups *groups, const struct ptx_access *access,
                                 const struct ptx_guards *guards)
{
    for (uint32_t i = groups->count; i-- && groups->count - i <= MAX_SEARCHED;)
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

static bool can_merge(const struct ptx_group *group, const struct ptx_group *other)
{
    return ptx_has_root(group->leader->origin) && can_join(group->leader, other->leader) &&
           group->leader->alignment == other->leader->alignment && other->low > INT32_MIN && other->high <= INT32_MAX;
}

bool ptx_may_be_merged(const ptx_groups *groups, const struct ptx_group *group)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < groups->count; i++)
        count += can_merge(group, &groups->items[i]);
    return count >= MIN_MERGED;
}

/* A group's first or last byte, and the predicate under which the group's accesses happen. */
struct edge {
    int64_t offset;
    const struct ptx_term *guard;
};

static int by_rising_offset(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset)
                                  : (a->guard > b->guard) - (a->guard < b->guard);
}

/* Emits code that picks the highest offset, or else the lowest, among the edges whose guards are true. */
static struct ptx_term outermost(struct ptx_code *code, struct edge *edges, uint32_t count, bool is_highest)
{
    struct ptx_term result = ptx_copy(code, ptx_constant(is_highest ? INT32_MIN : INT32_MAX, 32).text, 32);
    qsort(edges, count, sizeof *edges, by_rising_offset);
    for (uint32_t i = 0; i < count; i++) {
        struct edge edge = edges[is_highest ? i : count - 1 - i];
        struct ptx_term offset = ptx_constant(edge.offset, 32);
        result = edge.guard->bits ? ptx_select(code, *edge.guard, offset, result) : ptx_copy(code, offset.text, 32);
    }
    return result;
}

/* Widens the first group's terms to span all of the groups whose guards are true, and marks the rest as merged. */
static void merge(struct ptx_code *code, const ptx_groups *groups, struct ptx_group_terms *terms,
                  const uint32_t *indices, uint32_t count)
{
    struct edge lows[MAX_SEARCHED], highs[MAX_SEARCHED];
    for (uint32_t i = 0; i < count; i++) {
        lows[i] = (struct edge){groups->items[indices[i]].low, &terms[indices[i]].guard};
        highs[i] = (struct edge){groups->items[indices[i]].high - 1, &terms[indices[i]].guard};
        terms[indices[i]].is_merged = i > 0;
    }
    struct ptx_term first = outermost(code, lows, count, false), last = outermost(code, highs, count, true);
    struct ptx_group_terms *merged = &terms[indices[0]];
    merged->guard = ptx_compare(code, "ne", 's', last, ptx_constant(INT32_MIN, 32), ptx_no_term);
    merged->first = ptx_resize(code, first, merged->base.bits, true);
    merged->last = ptx_resize(code, last, merged->base.bits, true);
}

void ptx_merge_guarded_groups(struct ptx_checks *checks, const ptx_groups *groups, struct ptx_group_terms *terms)
{
    for (uint32_t i = 0; i < groups->count; i++) {
        uint32_t indices[MAX_SEARCHED], count = 0;
        if (terms[i].is_merged || !can_merge(&groups->items[i], &groups->items[i]))
            continue;
        for (uint32_t k = i; k < groups->count && k - i < MAX_SEARCHED; k++)
            if (!terms[k].is_merged && can_merge(&groups->items[i], &groups->items[k]))
                indices[count++] = k;
        if (count >= MIN_MERGED)
            merge(&checks->code, groups, terms, indices, count);
    }
}
