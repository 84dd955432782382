#include "libguard/sass/filters.h"

#include <stddef.h>

#define MAX_LOAD_OFFSET (1 << 22)

enum { FAILED, CARRY, HAPPENS }; /* what the scratch predicates are for */

static const struct sass_access *leader_of(const struct sass_filter *filter, const struct sass_group *group)
{
    return &filter->plan->accesses.items[group->leader];
}

static bool is_pair(const uint16_t words[2])
{
    return words[0] < SASS_RZ - 1 && words[0] % 2 == 0 && words[1] == words[0] + 1;
}

/* The quickest filters compare with limits that the host has worked out, in uniform registers. */
static uint32_t limits_of(const struct sass_filter *filter, const struct sass_group *group)
{
    return filter->room->uniform_pairs[1] ? sass_passed_limits_at(filter->copy, leader_of(filter, group), group) : 0;
}

static bool tests_index(const struct sass_filter *filter, const struct sass_group *group)
{
    const struct sass_access *leader = leader_of(filter, group);
    return sass_span_of(leader, group, &(struct cg_indexed_span){0}) &&
           (limits_of(filter, group) || sass_variable_size(filter->copy->source, leader));
}

/* A root is in global memory, but another generic address needn't be. */
static bool needs_own_guard(const struct sass_address *address, bool is_root)
{
    return (address->space == CG_SPACE_NONE && !is_root) || address->is_generic ||
           (address->guard != SASS_TRUE && address->condition != SASS_TRUE);
}

static bool has_uniform_index(const struct sass_formula *formula)
{
    return formula->index[0] > SASS_RZ || (sass_has_wide_index(formula) && formula->index[1] > SASS_RZ);
}

void sass_ask_for_scratch(struct sass_filter *filter)
{
    struct sass_scratch *scratch = &filter->scratch;
    *scratch = (struct sass_scratch){.predicate_count = FAILED + 1};
    for (uint32_t number = filter->checkpoint->first_group; number < filter->checkpoint->end_group; number++) {
        const struct sass_group *group = &filter->plan->groups.items[number];
        const struct sass_access *leader = leader_of(filter, group);
        bool is_index = tests_index(filter, group), is_address = sass_is_wide(&leader->address) && !is_index;
        unsigned count = is_index || filter->room->uniform_pairs[0] ? 1 : 2;
        if (is_address)
            count = limits_of(filter, group) ? has_uniform_index(&leader->formula) : 4;
        unsigned last_predicate = needs_own_guard(&leader->address, is_index) ? HAPPENS : is_address ? CARRY : FAILED;
        scratch->work_count = (unsigned)cg_max(scratch->work_count, count);
        scratch->needs_address |= is_address && (leader->formula.scale || !is_pair(leader->formula.base));
        scratch->predicate_count = (unsigned)cg_max(scratch->predicate_count, last_predicate + 1);
    }
    for (uint32_t number = filter->checkpoint->first_access; number < filter->checkpoint->end_access; number++)
        if (filter->plan->accesses.items[number].used_word)
            *scratch = (struct sass_scratch){.work_count = 4, .needs_address = true, .predicate_count = HAPPENS + 1};
}

static unsigned in_register(const struct sass_filter *filter, unsigned reg)
{
    if (reg > SASS_RZ)
        sass_move(filter->code, filter->scratch.work, sass_register(reg));
    return reg > SASS_RZ ? filter->scratch.work : reg;
}

/* Returns the pair of registers that holds the formula's value. */
static unsigned emit_formula(const struct sass_filter *filter, const struct sass_access *access)
{
    struct sass_code *code = filter->code;
    const struct sass_formula *formula = &access->formula;
    unsigned pair = filter->scratch.address, base = is_pair(formula->base) ? formula->base[0] : pair;
    if (formula->kind == BASE_ROOT)
        sass_load_constant(code, pair, sizeof(uint64_t), access->origin.bank, SASS_RZ, access->origin.offset);
    for (unsigned word = 0; formula->kind != BASE_ROOT && !is_pair(formula->base) && word < 2; word++)
        sass_move(code, pair + word, sass_register(formula->base[word]));
    if (!formula->scale)
        return base;
    (formula->index[1] == SASS_SIGN ? sass_multiply_add_signed : sass_multiply_add)(
        code, pair, in_register(filter, formula->index[0]), formula->scale, base);
    if (sass_has_wide_index(formula))
        sass_multiply_add_word(code, pair + 1, in_register(filter, formula->index[1]), formula->scale, pair + 1);
    return pair;
}

/* Returns the predicate under which the access happens. `base` is SASS_RZ if only an index is tested. */
static unsigned emit_guard(const struct sass_filter *filter, const struct sass_address *address, unsigned base)
{
    struct sass_code *code = filter->code;
    unsigned happens = filter->scratch.predicates[HAPPENS];
    if (!needs_own_guard(address, base == SASS_RZ))
        return address->guard == SASS_TRUE ? address->condition : address->guard;
    if ((address->space == CG_SPACE_NONE || address->is_generic) && base != SASS_RZ)
        sass_is_in(code, happens, base, address->space);
    else
        sass_copy_predicate(code, happens, SASS_TRUE);
    const unsigned guards[] = {address->guard, address->condition};
    for (size_t i = 0; i < CG_COUNT(guards); i++)
        if (guards[i] != SASS_TRUE)
            sass_copy_predicate(sass_when(code, guards[i] ^ SASS_NOT), happens, SASS_FALSE);
    sass_when(code, SASS_TRUE);
    return happens;
}

/* Loads the table's entry for the root or, if there is none, for the base. Before the host has filled in the state, it
 * loads nothing, and the exact check lets the access pass. */
static void look_up(const struct sass_filter *filter, const struct sass_access *access, unsigned base, unsigned guard)
{
    struct sass_code *code = filter->code;
    const struct sass_origin *origin = &access->origin;
    unsigned entry = filter->scratch.work, page = entry + 2, has_entry = filter->scratch.predicates[CARRY];
    sass_load_constant(code, entry, sizeof(uint64_t), SASS_USER_BANK, SASS_RZ,
                       filter->copy->source->state + offsetof(struct cg_module_state, pages));
    if (origin->has_root)
        sass_load_constant(code, page, sizeof(uint64_t), origin->bank, SASS_RZ, origin->offset);
    unsigned key[2] = {origin->has_root ? page : base, (origin->has_root ? page : base) + 1};
    for (unsigned word = 0; access->formula.kind == BASE_LOADED && word < 2; word++)
        key[word] = access->formula.base[word];
    sass_shift_right(code, page, key[0], key[1], sass_number(CG_PAGE_SHIFT));
    sass_compare_wide(code, has_entry, entry, SASS_UNEQUAL, sass_number(0), SASS_AND(guard), has_entry);
    sass_and(code, page, page, sass_number(CG_PAGE_SLOTS - 1));
    sass_multiply_add(code, entry, page, sizeof(struct cg_bounds), entry);
    sass_load(sass_when(code, has_entry), entry, sizeof(struct cg_bounds), entry, 0, false);
    sass_follow_leaf(code, entry, has_entry, origin->has_root ? entry + 3 : key[0], origin->has_root ? origin : NULL,
                     false);
}

/* Loads the bounds of the loaded pointer, or else of `base`, from the twin's list or, if the launch has none, from the
 * table. */
static void look_up_in_list(const struct sass_filter *filter, const struct sass_access *access, unsigned base,
                            unsigned guard)
{
    struct sass_code *code = filter->code;
    unsigned entry = filter->scratch.work, predicate = filter->scratch.predicates[CARRY];
    uint32_t list_at = sass_list_at(filter->copy, access);
    sass_load_constant(code, entry, sizeof(uint32_t), SASS_PARAMETER_BANK, SASS_RZ,
                       list_at + offsetof(struct cg_passed_root, label.kind));
    sass_compare(code, predicate, entry, SASS_EQUAL, sass_number(CG_PASSED_PIECE), SASS_ALONE);
    struct sass_fork fork;
    sass_fork(code, &fork, predicate);
    look_up(filter, access, base, guard);
    sass_fork_else(code, &fork);
    bool is_loaded = access->formula.kind == BASE_LOADED;
    unsigned key[2] = {is_loaded ? access->formula.base[0] : base, is_loaded ? access->formula.base[1] : base + 1};
    sass_search_list(code, entry, list_at, key, entry + 2, predicate);
    for (unsigned half = 2; half--;)
        sass_load_constant(code, entry + 2 * half, sizeof(uint64_t), SASS_PARAMETER_BANK, entry,
                           half * sizeof(uint64_t));
    sass_fork_end(code, &fork);
}

/* Puts the lowest and the highest good base into these pairs of registers. */
static void emit_limits(const struct sass_filter *filter, const struct sass_group *group, unsigned base, unsigned guard,
                        unsigned limits[2])
{
    struct sass_code *code = filter->code;
    const struct sass_access *leader = leader_of(filter, group);
    uint32_t limits_at = limits_of(filter, group), root_at = sass_passed_root_at(filter->copy, leader);
    uint32_t variable_size = sass_variable_size(filter->copy->source, leader);
    for (unsigned i = 0; i < 2; i++) {
        limits[i] = limits_at ? filter->room->uniform_pairs[i] : filter->scratch.work + 2 * i;
        if (limits_at || root_at)
            sass_load_constant(code, limits[i], sizeof(uint64_t), SASS_PARAMETER_BANK, SASS_RZ,
                               (limits_at ? limits_at : root_at) + i * sizeof(uint64_t));
        else if (variable_size)
            sass_load_constant(code, limits[i], sizeof(uint64_t), SASS_ADDRESS_BANK, SASS_RZ, leader->origin.offset);
    }
    if (limits_at)
        return;
    if (sass_list_at(filter->copy, leader))
        look_up_in_list(filter, leader, base, guard);
    else if (!root_at && !variable_size)
        look_up(filter, leader, base, guard);
    unsigned carry = filter->scratch.predicates[CARRY];
    if (group->first)
        sass_add_wide(code, limits[0], limits[0], sass_number(-group->first), carry);
    sass_add_wide(code, limits[1], limits[1], sass_number((int64_t)variable_size - group->end), carry);
}

/* Sets the guard for the group's tests, and returns how its first is combined with those of earlier groups. */
static struct sass_combination start_tests(const struct sass_filter *filter, const struct sass_group *group,
                                           unsigned guard, unsigned low_word /* or SASS_RZ if it is aligned */)
{
    struct sass_code *code = filter->code;
    unsigned failed = filter->scratch.predicates[FAILED];
    bool is_first = group == &filter->plan->groups.items[filter->checkpoint->first_group];
    if (is_first && guard != SASS_TRUE)
        sass_copy_predicate(code, failed, SASS_FALSE);
    sass_when(code, guard);
    if (group->alignment == 1 || low_word == SASS_RZ)
        return is_first ? SASS_ALONE : SASS_OR(failed);
    sass_test_bits(code, failed, low_word, sass_number(group->alignment - 1), is_first ? SASS_FALSE : failed);
    return SASS_OR(failed);
}

/* A variable's limits are known already. The compiler has aligned it as the program declared. */
static void filter_index(const struct sass_filter *filter, const struct sass_group *group)
{
    struct sass_code *code = filter->code;
    const struct sass_access *leader = leader_of(filter, group);
    unsigned pair = filter->room->uniform_pairs[0], distance = filter->scratch.work;
    struct sass_operand less_first = sass_negated(pair), count = sass_register(pair + 1);
    uint32_t limits_at = limits_of(filter, group);
    if (limits_at) {
        sass_load_constant(code, pair, sizeof(struct cg_passed_limit), SASS_PARAMETER_BANK, SASS_RZ, limits_at);
    } else {
        struct cg_indexed_span span;
        sass_span_of(leader, group, &span);
        struct cg_passed_limit limit =
            cg_limit_of(&span, 0, (struct cg_bounds){0, sass_variable_size(filter->copy->source, leader)});
        less_first = sass_number(-(int64_t)limit.first);
        count = sass_number(limit.count);
    }
    unsigned guard = emit_guard(filter, &leader->address, SASS_RZ);
    sass_add3(code, distance, leader->formula.index[0], less_first, SASS_RZ);
    struct sass_combination earlier = start_tests(filter, group, guard, SASS_RZ);
    sass_compare(code, filter->scratch.predicates[FAILED], distance, SASS_AT_LEAST | SASS_UNSIGNED, count, earlier);
}

static void filter_wide(const struct sass_filter *filter, const struct sass_group *group)
{
    const struct sass_access *leader = leader_of(filter, group);
    unsigned failed = filter->scratch.predicates[FAILED], carry = filter->scratch.predicates[CARRY], limits[2];
    unsigned base = emit_formula(filter, leader), guard = emit_guard(filter, &leader->address, base);
    emit_limits(filter, group, base, guard, limits);
    struct sass_combination earlier = start_tests(filter, group, guard, base);
    if (group->ends_walk && group->alignment > 1 && sass_has_wide_index(&leader->formula) &&
        leader->formula.index[0] < SASS_RZ)
        sass_test_bits(filter->code, failed, leader->formula.index[0], sass_number(group->alignment - 1), failed);
    sass_compare_wide(filter->code, failed, base, SASS_LESS, sass_register(limits[0]), earlier, carry);
    sass_compare_wide(filter->code, failed, base, SASS_GREATER, sass_register(limits[1]), SASS_OR(failed), carry);
}

static void filter_window(const struct sass_filter *filter, const struct sass_group *group)
{
    struct sass_code *code = filter->code;
    const struct sass_address *address = &leader_of(filter, group)->address;
    struct sass_window window = sass_window_of(filter->copy->source, address);
    unsigned offset = filter->scratch.work, base = address->base;
    unsigned more = filter->room->uniform_pairs[0] ? filter->room->uniform_pairs[0] : offset + 1;
    if (window.more_at)
        sass_load_constant(code, more, sizeof(uint32_t), SASS_PARAMETER_BANK, SASS_RZ, window.more_at);
    if (address->shift || address->uniform != SASS_URZ) {
        sass_shift_add(code, offset, base, address->shift, sass_register(address->uniform));
        base = offset;
    }
    struct sass_combination earlier = start_tests(filter, group, emit_guard(filter, address, address->base), base);
    if (group->first) {
        sass_add3(code, offset, base, sass_number(group->first), SASS_RZ);
        base = offset;
    }
    if (window.is_stack) {
        sass_add3(code, offset, base, sass_negated(SASS_STACK_POINTER), SASS_RZ);
        base = offset;
    }
    sass_and(code, offset, base, sass_number(window.mask));
    if (window.more_at)
        sass_add3(code, offset, offset, sass_negated(more), window.is_stack ? SASS_STACK_POINTER : SASS_RZ);
    int64_t highest = (int64_t)window.size - (group->end - group->first);
    unsigned comparison = window.more_at || highest < 0 ? SASS_GREATER : SASS_GREATER | SASS_UNSIGNED;
    sass_compare(code, filter->scratch.predicates[FAILED], offset, comparison, sass_number(highest), earlier);
}

/* Loads the word that init_check tests into the pair at `pair`, if the access happens and is in bounds. */
static void load_used_word(const struct sass_filter *filter, const struct sass_access *access, unsigned pair,
                           unsigned happens)
{
    struct sass_code *code = filter->code;
    struct sass_filter in_pair = *filter;
    in_pair.scratch.work = filter->scratch.address;
    in_pair.scratch.address = pair;
    unsigned base = emit_formula(&in_pair, access);
    int32_t offset = access->address.offset + 4 * (access->used_word - 1);
    if (abs(offset) > MAX_LOAD_OFFSET) {
        sass_add_wide(code, pair, base, sass_number(offset), happens);
        base = pair;
        offset = 0;
    }
    sass_copy_predicate(code, happens, filter->scratch.predicates[FAILED] ^ SASS_NOT);
    if (access->address.guard != SASS_TRUE)
        sass_copy_predicate(sass_when(code, access->address.guard ^ SASS_NOT), happens, SASS_FALSE);
    sass_load(sass_when(code, happens), pair, sizeof(uint32_t), base, (size_t)offset,
              access->address.access == CG_ACCESS_ATOMIC);
    sass_when(code, SASS_TRUE);
}

/* There are registers for two loads at a time. The program's own then find their data in the cache. */
static void filter_values(const struct sass_filter *filter)
{
    const struct sass_scratch *scratch = &filter->scratch;
    unsigned failed = scratch->predicates[FAILED];
    for (uint32_t number = filter->checkpoint->first_access; number < filter->checkpoint->end_access;) {
        unsigned count = 0;
        for (; count < 2 && number < filter->checkpoint->end_access; number++) {
            const struct sass_access *access = &filter->plan->accesses.items[number];
            if (access->used_word)
                load_used_word(filter, access, scratch->work + 2 * count, scratch->predicates[CARRY + count]);
            count += access->used_word != 0;
        }
        for (unsigned i = 0; i < count; i++)
            sass_compare(sass_when(filter->code, scratch->predicates[CARRY + i]), failed, scratch->work + 2 * i,
                         SASS_EQUAL, sass_number(CG_UNWRITTEN), SASS_OR(failed));
        sass_when(filter->code, SASS_TRUE);
    }
}

unsigned sass_emit_filter(const struct sass_filter *filter)
{
    for (uint32_t number = filter->checkpoint->first_group; number < filter->checkpoint->end_group; number++) {
        const struct sass_group *group = &filter->plan->groups.items[number];
        if (tests_index(filter, group))
            filter_index(filter, group);
        else if (sass_is_wide(&leader_of(filter, group)->address))
            filter_wide(filter, group);
        else
            filter_window(filter, group);
        sass_when(filter->code, SASS_TRUE);
    }
    if (filter->copy->source->init_check)
        filter_values(filter);
    /* The code that follows may count on the warp's threads being together, so they all take the branch, or none. */
    unsigned failed = filter->scratch.predicates[FAILED];
    sass_any(filter->code, failed, failed);
    return failed;
}
