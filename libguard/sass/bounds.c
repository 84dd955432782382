#include "libguard/sass/bounds.h"

#include <stddef.h>
#include <string.h>

#define WINDOW_MASK 0xffffffU
#define BANK_MASK 0xffffU
#define LARGEST_OFFSET_IN_BANK 0x7fffU

uint32_t sass_roots_at(const struct sass_source *source)
{
    return (uint32_t)cg_round_up(source->parameters_end, sizeof(uint64_t));
}

uint32_t sass_limits_at(const struct sass_copy *copy)
{
    return sass_roots_at(copy->source) + cg_twin_roots_size(copy->twin);
}

/* The root's number in the twin, or its count if it isn't listed. */
static uint32_t number_of(const struct sass_copy *copy, struct sass_origin origin, struct cg_root_place *place)
{
    const struct sass_constant *parameter = sass_root_at(copy->source, origin.bank, origin.offset);
    *place = (struct cg_root_place){(uint16_t)(parameter - copy->source->parameters->items),
                                    (uint16_t)(origin.offset - parameter->offset)};
    uint32_t number = 0;
    while (number < copy->twin->root_count && memcmp(&copy->twin->roots[number], place, sizeof *place) != 0)
        number++;
    return number;
}

static bool is_parameter(struct sass_origin origin)
{
    return origin.has_root && origin.bank == SASS_PARAMETER_BANK;
}

void sass_list_roots(const struct sass_copy *copy, const struct sass_plan *plan)
{
    struct cg_twin *twin = copy->twin;
    struct cg_root_place place;
    CG_VECTOR_EACH (access, &plan->accesses)
        if (is_parameter(access->origin) && number_of(copy, access->origin, &place) == twin->root_count &&
            twin->root_count < CG_MAX_PASSED_ROOTS)
            twin->roots[twin->root_count++] = place;
    twin->announces_traps = !plan->has_silent_trap && !copy->source->calls_linked_code;
    uint32_t given_count = 0;
    CG_VECTOR_EACH (access, &plan->accesses) {
        given_count += access->origin.is_given;
        twin->lookup_count += (access->address.space == CG_SPACE_GLOBAL || access->address.space == CG_SPACE_NONE) &&
                              !sass_passed_root_at(copy, access) && !sass_variable_size(copy->source, access);
    }
    /* A list is of use only if it spares the launch an update of the table. */
    if (given_count && given_count == twin->lookup_count && twin->root_count + CG_LIST_LENGTH <= CG_MAX_PASSED_ROOTS) {
        twin->list_length = CG_LIST_LENGTH;
        twin->lookup_count = 0;
    }
    CG_VECTOR_EACH (checkpoint, &plan->checkpoints)
        for (uint32_t i = checkpoint->first_group; checkpoint->is_in_loop && i < checkpoint->end_group; i++)
            sass_passed_limits_at(copy, &plan->accesses.items[plan->groups.items[i].leader], &plan->groups.items[i]);
}

uint32_t sass_passed_root_at(const struct sass_copy *copy, const struct sass_access *access)
{
    if (!copy->twin || !is_parameter(access->origin))
        return 0;
    uint32_t number = number_of(copy, access->origin, &(struct cg_root_place){0});
    return number < copy->twin->root_count ? sass_roots_at(copy->source) + number * sizeof(struct cg_passed_root) : 0;
}

uint32_t sass_list_at(const struct sass_copy *copy, const struct sass_access *access)
{
    if (!copy->twin || !copy->twin->list_length || !access->origin.is_given)
        return 0;
    return sass_roots_at(copy->source) + copy->twin->root_count * (uint32_t)sizeof(struct cg_passed_root);
}

void sass_search_list(struct sass_code *code, unsigned place, uint32_t list_at, const unsigned key[2], unsigned pair,
                      unsigned predicate)
{
    sass_move(code, place, sass_number(list_at));
    for (uint32_t step = CG_LIST_LENGTH / 2; step; step /= 2) {
        uint32_t end_before = (step - 1) * sizeof(struct cg_passed_root) + offsetof(struct cg_passed_root, bounds.end);
        sass_load_constant(code, pair, sizeof(uint64_t), SASS_PARAMETER_BANK, place, end_before);
        sass_compare_words(code, predicate, key, SASS_GREATER, sass_register(pair), SASS_ALONE, predicate);
        sass_add3(sass_when(code, predicate), place, place, sass_number(step * sizeof(struct cg_passed_root)), SASS_RZ);
        sass_when(code, SASS_TRUE);
    }
}

bool sass_span_of(const struct sass_access *leader, const struct sass_group *group, struct cg_indexed_span *span)
{
    const struct sass_formula *formula = &leader->formula;
    *span = (struct cg_indexed_span){.scale = (int32_t)cg_max(formula->scale, 1),
                                     .first = group->first,
                                     .last = group->end - 1,
                                     .index_type = formula->index[1] == SASS_SIGN ? CG_INDEX_SIGNED : CG_INDEX_UNSIGNED,
                                     .alignment = group->alignment};
    return formula->kind == BASE_ROOT && !sass_has_wide_index(formula) && formula->index[0] <= SASS_RZ &&
           formula->scale % group->alignment == 0;
}

uint32_t sass_passed_limits_at(const struct sass_copy *copy, const struct sass_access *leader,
                               const struct sass_group *group)
{
    struct cg_twin *twin = copy->twin;
    struct cg_indexed_span span;
    if (!sass_passed_root_at(copy, leader))
        return 0;
    uint32_t count = sass_span_of(leader, group, &span) ? 1 : 2, number = 0;
    if (count == 2)
        span = (struct cg_indexed_span){.first = span.first, .last = span.last, .index_type = CG_INDEX_LOWEST_BASE};
    span.root = (uint8_t)number_of(copy, leader->origin, &(struct cg_root_place){0});
    while (number < twin->limit_count && memcmp(&twin->limits[number], &span, sizeof span) != 0)
        number++;
    if (number + count > CG_MAX_PASSED_LIMITS)
        return 0;
    while (twin->limit_count < number + count) {
        twin->limits[twin->limit_count++] = span;
        span.index_type = CG_INDEX_HIGHEST_BASE;
    }
    return sass_limits_at(copy) + number * sizeof(struct cg_passed_limit);
}

uint32_t sass_variable_size(const struct sass_source *source, const struct sass_access *access)
{
    if (!access->origin.has_root || access->origin.bank != SASS_ADDRESS_BANK)
        return 0;
    return (uint32_t)sass_root_at(source, SASS_ADDRESS_BANK, access->origin.offset)->size;
}

struct sass_window sass_window_of(const struct sass_source *source, const struct sass_address *address)
{
    if (address->space == CG_SPACE_SHARED)
        return (struct sass_window){WINDOW_MASK, source->shared_size, SASS_DYNAMIC_SHARED_AT, false};
    if (address->space == CG_SPACE_LOCAL)
        return (struct sass_window){WINDOW_MASK, 0, SASS_STACK_TOP_AT, true};
    uint32_t size = address->bank == SASS_USER_BANK ? source->user_bank_size : source->parameters_end;
    /* An offset in the upper half of a bank reads as a negative one. */
    return (struct sass_window){size > LARGEST_OFFSET_IN_BANK ? BANK_MASK : UINT32_MAX, size, 0, false};
}

void sass_follow_leaf(struct sass_code *code, unsigned entry, unsigned has_entry, unsigned key,
                      const struct sass_origin *load_key, bool is_strong)
{
    unsigned cell_shift = entry + 2, flag = entry + 3;
    sass_compare(sass_when(code, SASS_TRUE), has_entry, flag, SASS_LESS, sass_number(0), SASS_AND(has_entry));
    sass_when(code, has_entry);
    if (load_key)
        sass_load_constant(code, key, sizeof(uint32_t), load_key->bank, SASS_RZ, load_key->offset);
    sass_and(code, flag, key, sass_number(CG_PAGE_SIZE - 1));
    sass_shift_right(code, flag, flag, SASS_RZ, sass_register(cell_shift));
    sass_multiply_add(code, entry, flag, sizeof(struct cg_bounds), entry);
    sass_load(code, entry, sizeof(struct cg_bounds), entry, 0, is_strong);
    sass_when(code, SASS_TRUE);
}
