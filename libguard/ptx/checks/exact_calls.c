/*
 * Writes the calls to the exact check (see exact_check.h; other terms are in state.h). Addresses go through slots on
 * the stack rather than through arguments, so one call serves many groups, and their registers are free while it runs.
 */
#include "libguard/ptx/checks/exact_calls.h"
#include "libguard/ptx/checks/accesses.h"
#include "libguard/ptx/checks/passed_bounds.h"
#include "libguard/ptx/checks/roots.h"
#include "libguard/ptx/checks/sizes.h"
#include "libguard/ptx/checks/tiles.h"

#include <string.h>

#define SLOTS_PER_GROUP 4U
#define PASSED_SLOTS (sizeof(struct cg_passed_root) / sizeof(uint64_t))
#define MAX_SLOTS_IN_KERNEL 32U
/* Each inline copy of the exact check costs ptxas about a twentieth of a second, and more as they grow in number. */
#define MAX_INLINED 256U
/* Functions other than kernels get few slots, because they may be recursive and the device's stack is small. */
#define MAX_SLOTS_IN_FUNCTION SLOTS_PER_GROUP

/* One call to the exact check while it is being written, with what its slots hold so far. */
struct call {
    struct ptx_checks *checks;
    uint32_t first_member, slot_count;
    struct ptx_term stored[MAX_SLOTS_IN_KERNEL];
    const struct ptx_access *rooted[MAX_SLOTS_IN_KERNEL]; /* the leaders of its groups so far */
    struct ptx_member roots[MAX_SLOTS_IN_KERNEL];
    uint32_t group_count;
};

/*
 * Every block of a cluster has its arrays at the same offsets, so an address is checked as if it were in its root's
 * block. That also serves a wgmma descriptor, which names no block.
 */
static struct ptx_term in_block_of_root(struct ptx_checks *checks, const struct ptx_access *access,
                                        struct ptx_term address)
{
    struct ptx_code *code = &checks->code;
    struct ptx_term root =
        ptx_resize(code, ptx_emit_root(checks, access->origin, access->space, address).address, 32, false);
    struct ptx_term offset =
        ptx_binary(code, "shl.b", ptx_subtract(code, address, root), ptx_constant(PTX_RANK_BITS, 32));
    return ptx_add(code, root, ptx_binary(code, "shr.s", offset, ptx_constant(PTX_RANK_BITS, 32)));
}

struct ptx_group_terms ptx_evaluate_group(struct ptx_checks *checks, const struct ptx_group *group)
{
    struct ptx_code *code = &checks->code;
    const struct ptx_access *leader = group->leader;
    unsigned bits = ptx_address_bits(leader);
    struct ptx_group_terms terms = {
        .base = ptx_is_tile(leader) ? ptx_emit_tile_address(code, leader)
                                    : ptx_resize(code, ptx_evaluate(code, &leader->base, bits), bits, false)};
    terms.first = ptx_constant(group->low, bits);
    terms.last = ptx_constant(group->high - 1, bits);
    if ((leader->space == SPACE_CLUSTER || ptx_is_tile(leader)) && ptx_has_root(leader->origin))
        terms.base = in_block_of_root(checks, leader, terms.base);
    for (uint32_t i = 0; i < group->guards.count; i++)
        terms.guard = ptx_both(code, terms.guard, ptx_evaluate(code, &group->guards.items[i], 1));
    if (!leader->size)
        terms.size = ptx_emit_size(code, leader);
    return terms;
}

static enum cg_space reported_space(const struct ptx_checks *checks, const struct ptx_access *access)
{
    static const enum cg_space spaces[] = {
        [SPACE_GLOBAL] = CG_SPACE_GLOBAL,  [SPACE_SHARED] = CG_SPACE_SHARED,  [SPACE_LOCAL] = CG_SPACE_LOCAL,
        [SPACE_CONST] = CG_SPACE_CONSTANT, [SPACE_CLUSTER] = CG_SPACE_SHARED, [SPACE_PARAM] = CG_SPACE_NONE};
    if (access->space == SPACE_GENERIC && access->origin.kind == ORIGIN_SYMBOL)
        return spaces[ptx_symbol(checks->function, access->origin.root)->space];
    return spaces[access->space];
}

static uint8_t store_in_new_slot(struct call *call, struct ptx_term term)
{
    struct ptx_code *code = &call->checks->code;
    call->stored[call->slot_count] = term;
    ptx_emit(code, "st.local.b%u [" PTX_SLOTS "+%u], %s;", term.bits, 8 * call->slot_count++, term.text);
    code->slot_count = (uint32_t)cg_max(code->slot_count, call->slot_count);
    return (uint8_t)call->slot_count;
}

static uint8_t store_in_slot(struct call *call, struct ptx_term term)
{
    for (uint32_t slot = 0; slot < call->slot_count; slot++)
        if (call->stored[slot].bits == term.bits && strcmp(call->stored[slot].text, term.text) == 0)
            return (uint8_t)(slot + 1);
    return store_in_new_slot(call, term);
}

/* Starts a member with its root and extent. Groups with the same root share their slots. */
static struct ptx_member store_root(struct call *call, const struct ptx_access *leader)
{
    struct ptx_member member = {.extent = PTX_EXTENT_NO_ROOT};
    if (!ptx_has_root(leader->origin))
        return member;
    for (uint32_t i = 0; i < call->group_count; i++)
        if (ptx_same_root(call->rooted[i]->origin, leader->origin) && call->rooted[i]->space == leader->space)
            return call->roots[i];
    struct ptx_root root = ptx_emit_root(call->checks, leader->origin, leader->space, ptx_constant(0, 64));
    root.address = ptx_resize(&call->checks->code, root.address, ptx_address_bits(leader), false);
    member.slots.root = leader->passed_root ? store_in_new_slot(call, root.address) : store_in_slot(call, root.address);
    for (size_t i = 0; leader->passed_root && i < PASSED_SLOTS; i++)
        store_in_new_slot(call, ptx_load_passed(call->checks, leader, i * sizeof(uint64_t)));
    member.slots.extent = root.extent.is_constant ? 0 : store_in_slot(call, root.extent);
    member.extent = (int32_t)root.extent.constant;
    if (call->group_count < CG_COUNT(call->rooted)) {
        call->rooted[call->group_count] = leader;
        call->roots[call->group_count++] = member;
    }
    return member;
}

static void add_group(struct call *call, const struct ptx_group *group, bool guards_hold)
{
    struct ptx_checks *checks = call->checks;
    struct ptx_group_terms terms = ptx_evaluate_group(checks, group);
    struct ptx_member member = store_root(call, group->leader);
    member.slots.base = store_in_slot(call, terms.base);
    if (terms.guard.bits && !guards_hold)
        terms.size = ptx_select(&checks->code, terms.guard, terms.size.bits ? terms.size : ptx_constant(1, 32),
                                ptx_constant(0, 32));
    if (terms.size.bits)
        member.slots.size = store_in_slot(call, terms.size);
    for (uint32_t i = 0; i < group->members.count; i++) {
        const struct ptx_access *access = group->members.items[i];
        member.offset = (int32_t)(access->offset + access->unused_bytes);
        member.size = access->size;
        member.site = access->site;
        member.flags = (access->alignment - 1) | access->unused_bytes << MEMBER_UNUSED_SHIFT |
                       (uint32_t)reported_space(checks, access) << MEMBER_SPACE_SHIFT;
        member.flags |= access->may_overhang ? MEMBER_MAY_OVERHANG : 0;
        member.flags |= ptx_has_window_check(access) ? MEMBER_CHECKS_WINDOW : 0;
        member.flags |= ptx_is_window(access->space) ? MEMBER_IS_NARROW : 0;
        member.flags |= ptx_is_fetch(access) ? MEMBER_IS_FETCH : 0;
        member.flags |= access->passed_root ? MEMBER_IS_PASSED : 0;
        ptx_push(&checks->function->job->module_arena, &checks->exact_check->members, member);
    }
}

static struct ptx_term finish_call(const struct call *call)
{
    struct ptx_code *code = &call->checks->code;
    struct ptx_exact_check *exact_check = call->checks->exact_check;
    struct ptx_term slots = ptx_temporary(code, 32), stop = ptx_temporary(code, 32);
    exact_check->members.items[exact_check->members.count - 1].flags |= MEMBER_IS_LAST;
    ptx_emit(code, "mov.u32 %s, " PTX_SLOTS ";", slots.text);
    enum ptx_calling calling = call->checks->calling;
    if (calling == CALLING_INLINE && !call->checks->inline_blocks[code->point.block])
        calling = CALLING_JOINT;
    if (calling == CALLING_INLINE && ++call->checks->inlined_count > MAX_INLINED)
        ptx_fail(exact_check->job, code->function->definition->start,
                 "warps that setmaxnreg leaves with few registers can have checks in only %u places", MAX_INLINED);
    ptx_call_exact_check(exact_check, calling, stop.text, slots.text, call->first_member, ptx_start_line(code));
    ptx_end_text(code);
    return stop;
}

static size_t most_slots(const struct ptx_group *group)
{
    return SLOTS_PER_GROUP + (group->leader->passed_root ? PASSED_SLOTS : 0);
}

struct ptx_term ptx_emit_exact_checks(struct ptx_checks *checks, const ptx_groups *groups, bool guards_hold)
{
    uint32_t max_slots = checks->function->definition->is_kernel ? MAX_SLOTS_IN_KERNEL : MAX_SLOTS_IN_FUNCTION;
    struct ptx_term stop = ptx_constant(0, 32);
    for (uint32_t next = 0; next < groups->count;) {
        struct call call = {.checks = checks, .first_member = checks->exact_check->members.count};
        while (next < groups->count && call.slot_count + most_slots(&groups->items[next]) <= max_slots)
            add_group(&call, &groups->items[next++], guards_hold);
        stop = ptx_add(&checks->code, stop, finish_call(&call));
    }
    return stop;
}
