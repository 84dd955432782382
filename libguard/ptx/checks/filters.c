/* Emits the filters, each with a branch to the exact checks, at checkpoints and before loops. Terms are in state.h. */
#include "libguard/ptx/checks/filters.h"
#include "libguard/ptx/checks/accesses.h"
#include "libguard/ptx/checks/bounds.h"
#include "libguard/ptx/checks/exact_calls.h"
#include "libguard/ptx/checks/loop_limits.h"
#include "libguard/ptx/checks/loop_ranges.h"
#include "libguard/ptx/checks/nest_filters.h"
#include "libguard/ptx/checks/passed_bounds.h"
#include "libguard/ptx/checks/plan.h"
#include "libguard/ptx/checks/roots.h"

struct filter {
    struct ptx_checks *checks;
    struct ptx_loop_range *range; /* NULL unless the filter covers all iterations of a loop */
    struct ptx_term failed;
    struct ptx_term low_bits; /* the alignment bits of all unguarded addresses, which must be zero */
};

/* Emits the address bits that must be zero for the group to be aligned; no term if it is proved to be. */
static struct ptx_term misaligned_bits(struct ptx_checks *checks, const struct ptx_access *leader, struct ptx_term base,
                                       struct ptx_term step)
{
    struct ptx_code *code = &checks->code;
    struct ptx_term bits;
    if (ptx_is_proved_aligned(checks, leader))
        return ptx_no_term;
    if (leader->origin.kind == ORIGIN_VALUE && ptx_has_aligned_offset(checks, leader)) {
        bits = ptx_resize(code, ptx_emit_root(checks, leader->origin, leader->space, ptx_no_term).address, 32, false);
    } else {
        bits = ptx_offset(code, ptx_resize(code, base, 32, false), leader->offset % leader->alignment);
        if (!step.is_constant || step.constant % leader->alignment)
            bits = ptx_binary(code, "or.b", bits, ptx_resize(code, step, 32, false));
    }
    return ptx_binary(code, "and.b", bits, ptx_constant(leader->alignment - 1, 32));
}

/* Emits a group's comparisons with its bounds, and adds their outcome to `filter->failed`. */
static void filter_group(struct filter *filter, const struct ptx_group *group, struct ptx_group_terms terms)
{
    struct ptx_code *code = &filter->checks->code;
    struct ptx_bounds bounds = terms.lookup->bounds;
    struct ptx_term zero = ptx_constant(0, terms.base.bits), guard = terms.guard;
    struct ptx_reach reach = {zero, zero, zero};
    if (terms.spread.bits)
        reach = (struct ptx_reach){zero, terms.spread, terms.grain};
    else if (filter->range)
        reach = ptx_address_reach(filter->range, &group->leader->base, terms.base.bits);
    if (terms.size.bits)
        guard = ptx_both(code, guard, ptx_compare(code, "ne", 'u', terms.size, ptx_constant(0, 32), ptx_no_term));

    struct ptx_term failed = guard.bits ? ptx_no_term : filter->failed;
    if (bounds.size && !filter->range && !terms.size.bits && terms.first.is_constant) {
        /* An offset below the array's start wraps around, so one comparison covers both ends. */
        int64_t room = bounds.size - (terms.last.constant - terms.first.constant);
        struct ptx_term offset = ptx_subtract(code, terms.base, ptx_subtract(code, bounds.start, terms.first));
        failed = ptx_compare(code, "ge", 'u', offset, ptx_constant(room > 0 ? room : 0, offset.bits), failed);
    } else if (bounds.start.bits) {
        /* Offsets are applied to the bounds, not the address: that can't overflow, and ptxas can share the result. */
        struct ptx_term start = ptx_subtract(code, ptx_subtract(code, bounds.start, reach.down), terms.first);
        struct ptx_term end = bounds.size ? ptx_offset(code, bounds.start, bounds.size) : bounds.end;
        end = ptx_subtract(code, ptx_subtract(code, end, reach.up), terms.last);
        if (terms.size.bits && end.bits == 32)
            failed = ptx_compare(code, "lt", 's', terms.size, ptx_constant(0, 32), failed);
        if (terms.size.bits)
            end = ptx_subtract(code, end, ptx_resize(code, terms.size, end.bits, false));
        failed = ptx_compare(code, "lt", 's', terms.base, start, failed);
        failed = ptx_compare(code, "ge", 's', terms.base, end, failed);
    }
    struct ptx_term bits = misaligned_bits(filter->checks, group->leader, terms.base, reach.step);
    if (bits.bits && guard.bits)
        failed = ptx_compare(code, "ne", 'u', bits, ptx_constant(0, 32), failed);
    else if (bits.bits)
        filter->low_bits = filter->low_bits.bits ? ptx_binary(code, "or.b", filter->low_bits, bits) : bits;
    if (!guard.bits)
        filter->failed = failed;
    else if (failed.bits)
        filter->failed = ptx_either(code, filter->failed, ptx_both(code, failed, guard));
}

/* The quickest filter, where it applies. */
static bool filter_index(struct filter *filter, const struct ptx_group *group, struct ptx_group_terms terms)
{
    struct ptx_code *code = &filter->checks->code;
    if (filter->range || terms.size.bits || !terms.first.is_constant)
        return false;
    struct ptx_term failed = terms.guard.bits ? ptx_no_term : filter->failed;
    failed =
        group->limit ? ptx_test_limit(filter->checks, group, failed) : ptx_test_index(filter->checks, group, failed);
    if (failed.bits)
        filter->failed =
            terms.guard.bits ? ptx_either(code, filter->failed, ptx_both(code, failed, terms.guard)) : failed;
    return failed.bits;
}

static void filter_fetches(struct filter *filter, struct ptx_group_terms terms)
{
    struct ptx_code *code = &filter->checks->code;
    struct ptx_term is_dead = ptx_compare(code, "ne", 'u', terms.texture_mark, ptx_constant(0, 32), ptx_no_term);
    filter->failed = ptx_either(code, filter->failed, ptx_both(code, is_dead, terms.guard));
}

static void start_lookups(struct ptx_checks *checks, const ptx_groups *groups, struct ptx_group_terms *terms,
                          struct ptx_point valid_from)
{
    ptx_merge_guarded_groups(checks, groups, terms);
    for (uint32_t i = 0; i < groups->count; i++) {
        const struct ptx_group *group = &groups->items[i];
        if (ptx_is_fetch(group->leader))
            terms[i].texture_mark = ptx_load_texture_mark(checks, terms[i].base);
        if (terms[i].is_merged || ptx_is_fetch(group->leader))
            continue;
        struct ptx_term first =
            ptx_has_root(group->leader->origin) ? ptx_no_term : ptx_offset(&checks->code, terms[i].base, group->low);
        terms[i].lookup = ptx_start_bounds(checks, group->leader, first, valid_from);
    }
}

/* Evaluates the groups and starts their lookups. */
static struct ptx_group_terms *prepare_groups(struct ptx_checks *checks, const ptx_groups *groups,
                                              struct ptx_point valid_from)
{
    struct ptx_group_terms *terms = ptx_new(checks->function->arena, struct ptx_group_terms, groups->count);
    for (uint32_t i = 0; i < groups->count; i++)
        terms[i] = ptx_evaluate_group(checks, &groups->items[i]);
    start_lookups(checks, groups, terms, valid_from);
    return terms;
}

static struct ptx_term emit_filter(struct filter filter, const ptx_groups *groups, const struct ptx_group_terms *terms)
{
    struct ptx_code *code = &filter.checks->code;
    ptx_finish_lookups(filter.checks);
    for (uint32_t i = 0; i < groups->count; i++) {
        if (ptx_is_fetch(groups->items[i].leader))
            filter_fetches(&filter, terms[i]);
        else if (!terms[i].is_merged && !filter_index(&filter, &groups->items[i], terms[i]))
            filter_group(&filter, &groups->items[i], terms[i]);
    }
    if (filter.low_bits.bits)
        filter.failed = ptx_compare(code, "ne", 'u', filter.low_bits, ptx_constant(0, 32), filter.failed);
    return filter.range ? ptx_either(code, filter.failed, filter.range->is_unsure) : filter.failed;
}

static struct ptx_lookup **latest_lookup_for(const struct ptx_checks *checks, const struct ptx_group *group)
{
    struct ptx_origin origin = group->leader->origin;
    return &checks->values[origin.kind == ORIGIN_VALUE || origin.kind == ORIGIN_CARRIED ? origin.root : 0].lookup;
}

/* These two keep later filters from using the lookups that are made between them. */
static struct ptx_lookup **save_lookups(const struct ptx_checks *checks, const ptx_groups *groups)
{
    struct ptx_lookup **saved = ptx_new(checks->function->arena, struct ptx_lookup *, groups->count);
    for (uint32_t i = 0; i < groups->count; i++)
        saved[i] = *latest_lookup_for(checks, &groups->items[i]);
    return saved;
}

static void restore_lookups(const struct ptx_checks *checks, const ptx_groups *groups, struct ptx_lookup *const *saved)
{
    for (uint32_t i = 0; saved && i < groups->count; i++)
        *latest_lookup_for(checks, &groups->items[i]) = saved[i];
}

/* Its bounds aren't kept, since they would fill registers throughout the nest for filters that seldom run. */
static void emit_nest_filter(struct ptx_checks *checks, const struct ptx_nests *nests, uint32_t loop)
{
    uint32_t varying_reads = checks->code.varying_reads;
    struct ptx_nest_filter outer = ptx_start_nest_filter(nests, loop);
    struct ptx_point header = {checks->function->loops.items[loop].header, 0};
    struct ptx_loop_range range = {.is_unsure = outer.is_unsure};
    struct ptx_lookup **saved = save_lookups(checks, &outer.groups);
    start_lookups(checks, &outer.groups, outer.terms.items, header);
    *outer.failed = emit_filter((struct filter){.checks = checks, .range = &range}, &outer.groups, outer.terms.items);
    outer.failed->is_fixed = checks->code.varying_reads == varying_reads;
    restore_lookups(checks, &outer.groups, saved);
}

/* Jumps over a filter to `label` if a nest filter covers it and has passed. The result is for restore_lookups(). */
static struct ptx_lookup **skip_if_covered(struct ptx_checks *checks, const struct ptx_term *failed,
                                           const ptx_groups *groups, uint32_t label)
{
    if (!failed || !failed->bits)
        return NULL;
    ptx_finish_lookups(checks);
    ptx_branch_if(&checks->code, *failed, false, label);
    ptx_mark_rare(&checks->code, checks->code.point.block);
    return save_lookups(checks, groups);
}

static void emit_checkpoint(struct ptx_checks *checks, const struct ptx_checkpoint *checkpoint)
{
    struct ptx_code *code = &checks->code;
    const ptx_groups *groups = &checkpoint->groups;
    ptx_insert_at(code, checkpoint->point, PHASE_CHECK);
    for (uint32_t i = 0; i < checkpoint->early_loads.count; i++)
        ptx_move_instruction(code, checkpoint->early_loads.items[i]);
    uint32_t passed = ptx_new_label(code);
    bool has_filter = !checks->function->job->settings->plain;
    if (has_filter) {
        struct ptx_lookup **saved = skip_if_covered(checks, checkpoint->nest_failed, groups, passed);
        const struct ptx_group_terms *terms = prepare_groups(checks, groups, checkpoint->point);
        ptx_branch_if(code, emit_filter((struct filter){.checks = checks}, groups, terms), false, passed);
        restore_lookups(checks, groups, saved);
        ptx_mark_cold(code);
    }
    ptx_emit_exact_checks(checks, groups, has_filter && groups->count == 1);
    ptx_place_label(code, passed);
    ptx_mark_hot(code, checkpoint->point.block);

    for (uint32_t i = 0; i < checkpoint->early_loads.count; i++) {
        uint32_t load = checkpoint->early_loads.items[i];
        ptx_insert_at(code, ptx_before(checks->function, load), PHASE_MOVED);
        uint32_t value = checks->function->instructions.items[load].operands[0].value;
        ptx_set_register(code, value, ptx_snapshot(code, value));
    }
}

/* When a loop's filter fails, this runs a copy of the loop with only its counters and exact checks, to find out why. */
static void emit_dry_run(struct ptx_checks *checks, uint32_t loop)
{
    struct ptx_code *code = &checks->code;
    const struct ptx_loop_plan *plan = &checks->loops[loop];
    uint32_t again = ptx_new_label(code);
    ptx_forget_computed(code);
    const struct ptx_term *counters = ptx_bind_counters(checks, loop);
    ptx_place_label(code, again);
    ptx_emit(code, ".pragma \"nounroll\";");
    ptx_mark_cold(code);
    struct ptx_term stop = ptx_emit_exact_checks(checks, &plan->groups, false);
    struct ptx_term goes_on = ptx_evaluate(code, &plan->goes_on, 1);
    goes_on = ptx_both(code, goes_on, ptx_compare(code, "eq", 'u', stop, ptx_constant(0, 32), ptx_no_term));
    ptx_advance_counters(checks, loop, counters);
    ptx_branch_if(code, goes_on, true, again);
}

/* ptxas unrolls a loop only if one block leads to it, and drops empty blocks. So we fill ours with no-op copies. */
static void fill_preheader(struct ptx_checks *checks, uint32_t loop)
{
    const struct ptx_function *function = checks->function;
    const struct ptx_loop *shape = &function->loops.items[loop];
    const struct ptx_block *header = &function->blocks.items[shape->header];
    if (shape->latch == PTX_NONE || function->instructions.items[header->first].scope !=
                                        function->instructions.items[function->blocks.items[shape->entry].last].scope)
        return;
    for (uint32_t i = 0; i < header->phis.count; i++) {
        uint32_t initial = ptx_counter_input(function, header->phis.items[i], true).value;
        if (initial && ptx_formula(function, ptx_counter_input(function, header->phis.items[i], false).value))
            ptx_set_register(&checks->code, initial, ptx_snapshot(&checks->code, initial));
    }
}

static void start_loop_lookups(struct ptx_checks *checks, uint32_t loop)
{
    const struct ptx_loop_plan *plan = &checks->loops[loop];
    struct ptx_point header = {checks->function->loops.items[loop].header, 0};
    for (uint32_t i = 0; i < plan->lookups.count; i++)
        ptx_start_bounds(checks, plan->lookups.items[i], ptx_no_term, header);
}

static void emit_loop_filter(struct ptx_checks *checks, uint32_t loop)
{
    const struct ptx_loop_plan *plan = &checks->loops[loop];
    if (!plan->groups.count)
        return;
    uint32_t passed = ptx_new_label(&checks->code);
    struct ptx_point header = {checks->function->loops.items[loop].header, 0};
    struct ptx_lookup **saved = skip_if_covered(checks, plan->nest_failed, &plan->groups, passed);
    struct ptx_loop_range range = ptx_start_loop_range(checks, loop);
    const struct ptx_group_terms *terms = prepare_groups(checks, &plan->groups, header);
    struct ptx_term failed = emit_filter((struct filter){.checks = checks, .range = &range}, &plan->groups, terms);
    restore_lookups(checks, &plan->groups, saved);
    ptx_branch_if(&checks->code, failed, false, passed);
    ptx_mark_cold(&checks->code);
    emit_dry_run(checks, loop);
    ptx_forget_computed(&checks->code);
    ptx_place_label(&checks->code, passed);
    ptx_mark_hot(&checks->code, plan->point.block);
}

static void emit_ahead_of_loop(struct ptx_checks *checks, const struct ptx_nests *nests, uint32_t loop)
{
    struct ptx_code *code = &checks->code;
    const struct ptx_loop_plan *plan = &checks->loops[loop];
    bool has_nest_filter = ptx_choose_nest_filter(nests, loop);
    struct ptx_copy *copy = ptx_new(checks->function->arena, struct ptx_copy, 1);
    const struct ptx_term *copy_failed = has_nest_filter ? NULL : ptx_choose_copy(checks, loop, copy);
    if (!plan->groups.count && !plan->lookups.count && !has_nest_filter && !copy_failed)
        return;
    ptx_insert_at(code, plan->point, PHASE_CHECK);
    uint32_t done = ptx_new_label(code);
    if (plan->entered.kind == OPERAND_REGISTER) {
        ptx_branch_if(code, ptx_evaluate(code, &plan->entered, 1), false, done);
        ptx_mark_hot(code, plan->point.block);
    }
    if (has_nest_filter) {
        emit_nest_filter(checks, nests, loop);
        copy_failed = ptx_choose_copy(checks, loop, copy);
    }
    if (copy_failed) {
        emit_loop_filter(checks, loop);
        ptx_enter_copy_unless(code, copy, checks->function->loops.items[loop].header, *copy_failed);
        ptx_mark_rare(code, plan->point.block);
    }
    start_loop_lookups(checks, loop);
    if (!copy_failed)
        emit_loop_filter(checks, loop);
    ptx_emit_limits(checks, loop);
    ptx_place_label(code, done);
    ptx_mark_hot(code, plan->point.block);
    if (plan->entered.kind != OPERAND_REGISTER)
        fill_preheader(checks, loop);
    if (copy_failed) {
        uint32_t last = checks->function->blocks.items[copy->last].last;
        ptx_insert_at(code, (struct ptx_point){copy->last, 2 * last + 1}, PHASE_COPY);
        code->insertions.items[code->insertions.count - 1].copy = copy;
    }
}

/* The first access among a block's checks whose bounds must be looked up; with `like`, one with the same root. */
static const struct ptx_access *find_lookup(const struct ptx_checks *checks, uint32_t block,
                                            const struct ptx_access *like)
{
    for (uint32_t i = 0; i < checks->checkpoints[block].count; i++) {
        const ptx_groups *groups = &checks->checkpoints[block].items[i].groups;
        for (uint32_t k = 0; k < groups->count; k++) {
            const struct ptx_access *leader = groups->items[k].leader;
            if (leader->origin.kind == ORIGIN_VALUE && ptx_needs_lookup(checks, leader) &&
                (!like || (ptx_same_root(leader->origin, like->origin) && leader->space == like->space)))
                return leader;
        }
    }
    return NULL;
}

/* The "arm" after a block: one that runs only under a condition at its end, and then rejoins. PTX_NONE if none. */
static uint32_t arm_after(const struct ptx_function *function, uint32_t block)
{
    const ptx_indices *next = &function->blocks.items[block].successors;
    for (uint32_t i = 0; next->count == 2 && i < 2; i++) {
        const struct ptx_block *arm = &function->blocks.items[next->items[i]];
        if (arm->predecessors.count == 1 && arm->successors.count == 1 &&
            arm->successors.items[0] == next->items[1 - i])
            return next->items[i];
    }
    return PTX_NONE;
}

/* Arms in a row that use the same root, as the stores of a partial tile do, share one lookup before the first. */
static void look_up_ahead_of_arms(struct ptx_checks *checks, uint32_t block)
{
    const struct ptx_function *function = checks->function;
    uint32_t arm = arm_after(function, block);
    const struct ptx_access *access = arm == PTX_NONE ? NULL : find_lookup(checks, arm, NULL);
    if (!access)
        return;
    uint32_t join = function->blocks.items[arm].successors.items[0], next_arm = arm_after(function, join);
    struct ptx_search search = {function, ptx_end_of(function, block), NULL, NULL};
    if (next_arm == PTX_NONE || function->blocks.items[join].dominator != block ||
        checks->regions[next_arm] != checks->regions[block] || !find_lookup(checks, next_arm, access) ||
        !ptx_can_find_root(&search, access->origin))
        return;
    ptx_insert_at(&checks->code, search.point, PHASE_CHECK);
    ptx_start_bounds(checks, access, ptx_no_term, search.point);
    ptx_finish_lookups(checks);
}

/* Numbers the runs of blocks that lie in the same loop, so that bounds.c can tell when a lookup is too far away. */
static void number_regions(struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    checks->regions = ptx_new(function->arena, uint32_t, function->blocks.count);
    for (uint32_t b = 1; b < function->blocks.count; b++)
        checks->regions[b] =
            checks->regions[b - 1] + (function->blocks.items[b].loop != function->blocks.items[b - 1].loop);
}

void ptx_emit_checks(struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    ptx_choose_limits(checks);
    struct ptx_nests nests = ptx_find_nests(checks);
    number_regions(checks);
    for (uint32_t i = 0; i < function->tree.count; i++) {
        uint32_t block = function->tree.items[i], loop = function->blocks.items[block].loop;
        if (loop != PTX_NONE && function->loops.items[loop].header == block)
            emit_ahead_of_loop(checks, &nests, loop);
        for (uint32_t k = 0; k < checks->checkpoints[block].count; k++)
            emit_checkpoint(checks, &checks->checkpoints[block].items[k]);
        if (!function->job->settings->plain)
            look_up_ahead_of_arms(checks, block);
    }
    for (uint32_t b = 1; checks->code.insertions.count && b < function->blocks.count; b++) {
        ptx_insert_at(&checks->code, ptx_before(function, function->blocks.items[b].first), PHASE_PRAGMA);
        ptx_mark_hot(&checks->code, b);
    }
}
