#include "libguard/sass/plan.h"

#include "libguard/sass/speculation.h"

#define MAX_GROUPS 16U
#define MAX_GUARDS 4 /* a stub needs the other three predicates */
#define MAX_OFFSET (1 << 24)
#define STARTS_COLLECTIVE SASS_BIT(86)

struct planner {
    struct sass_plan *plan;
    const struct sass_function *function;
    const struct sass_origin *origins;
    const struct sass_block *block;
    struct sass_pending pending;
    struct sass_checkpoint *open; /* the block's latest, or NULL */
    struct sass_set written;      /* since then */
    bool is_collective;           /* the warp's threads run this part in a special mode, which we don't leave */
};

static bool has_same_origin(const struct sass_access *a, const struct sass_access *b)
{
    return a->address.space == b->address.space && a->address.bank == b->address.bank &&
           a->origin.has_root == b->origin.has_root && a->origin.bank == b->origin.bank &&
           a->origin.offset == b->origin.offset;
}

static bool has_same_base(const struct sass_address *a, const struct sass_address *b)
{
    return a->base == b->base && a->uniform == b->uniform && a->shift == b->shift &&
           a->has_wide_base == b->has_wide_base && a->guard == b->guard && a->condition == b->condition;
}

static bool can_join(const struct planner *planner, const struct sass_set *inputs)
{
    const struct sass_checkpoint *open = planner->open;
    if (!open)
        return false;
    int guards = __builtin_popcountll(open->inputs.words[SASS_P0 / 64] | inputs->words[SASS_P0 / 64]);
    return guards <= MAX_GUARDS && open->end_group - open->first_group < MAX_GROUPS &&
           !sass_overlap(inputs, &planner->written) &&
           !(sass_boards_for(&open->pending, inputs, &(struct sass_set){0}) &
             ~sass_boards_for(&open->pending, &open->inputs, &(struct sass_set){0}));
}

static bool open_checkpoint(struct planner *planner, uint32_t index)
{
    struct sass_plan *plan = planner->plan;
    if (!cg_vector_reserve(&plan->checkpoints, 1))
        return false;
    planner->open = &plan->checkpoints.items[plan->checkpoints.count++];
    *planner->open = (struct sass_checkpoint){.index = index,
                                              .block_start = planner->block->first,
                                              .first_access = (uint32_t)plan->accesses.count,
                                              .first_group = (uint32_t)plan->groups.count,
                                              .end_group = (uint32_t)plan->groups.count,
                                              .pending = planner->pending};
    planner->written = (struct sass_set){0};
    return true;
}

static bool add_to_group(struct planner *planner, const struct sass_access *access)
{
    struct sass_plan *plan = planner->plan;
    const struct sass_address *address = &access->address;
    int32_t first = address->offset + access->unused_bytes, end = first + access->size;
    uint32_t number = planner->open->first_group;
    for (; number < plan->groups.count; number++) {
        const struct sass_access *leader = &plan->accesses.items[plan->groups.items[number].leader];
        if (has_same_origin(leader, access) && has_same_base(&leader->address, address))
            break;
    }
    if (number == plan->groups.count &&
        !cg_vector_push(&plan->groups, (struct sass_group){(uint32_t)plan->accesses.count, first, end, 1}))
        return false;
    struct sass_group *group = &plan->groups.items[number];
    group->first = first < group->first ? first : group->first;
    group->end = end > group->end ? end : group->end;
    if (address->offset % address->size == 0 && !address->has_size_in_address && address->space != CG_SPACE_CONSTANT &&
        address->lanes == 32)
        group->alignment = (uint8_t)cg_max(group->alignment, address->size);
    planner->open->end_group = (uint32_t)plan->groups.count;
    return true;
}

static struct sass_access describe(const struct planner *planner, uint32_t index, unsigned nth,
                                   const struct sass_address *address)
{
    struct sass_note note = planner->function->source->notes[index];
    struct sass_access access = {.index = index, .address = *address, .size = address->size};
    if (nth == 0)
        access.origin = planner->origins[index];
    unsigned used = note.used_bytes & ((1U << address->size) - 1);
    if (used) {
        access.unused_bytes = (uint8_t)__builtin_ctz(used);
        access.size = (uint8_t)(32 - __builtin_clz(used) - access.unused_bytes);
    }
    /* An atomic on 1 or 2 bytes is done on the enclosing word. A caller may have done the rounding. */
    bool has_caller = !planner->function->source->is_kernel || planner->block->is_in_subroutine;
    access.may_overhang =
        address->size == 4 && !used && address->access != CG_ACCESS_WRITE && sass_is_wide(address) &&
        (note.is_small_atomic || address->is_compare_and_swap || access.origin.is_rounded || has_caller);
    access.size = access.may_overhang ? 1 : access.size;
    access.site = (uint32_t)planner->plan->accesses.count;
    for (uint32_t earlier = access.site; earlier--;) {
        const struct sass_access *other = &planner->plan->accesses.items[earlier];
        if (other->address.space == address->space && other->address.access == address->access) {
            access.site = other->site;
            break;
        }
    }
    return access;
}

static bool add_access(struct planner *planner, uint32_t index, unsigned nth, const struct sass_address *address)
{
    struct sass_plan *plan = planner->plan;
    struct sass_access access = describe(planner, index, nth, address);
    struct sass_set inputs = {0};
    sass_add_address(&inputs, address);
    bool is_here = planner->open && planner->open->index == index;
    if (!is_here && !can_join(planner, &inputs) && !open_checkpoint(planner, index))
        return false;
    if (!add_to_group(planner, &access) || !cg_vector_push(&plan->accesses, access))
        return false;
    sass_unite(&planner->open->inputs, &inputs);
    planner->open->end_access = (uint32_t)plan->accesses.count;
    return true;
}

static bool is_compilers_own(const struct sass_address *address)
{
    bool is_fixed = address->base == SASS_RZ && address->uniform == SASS_URZ;
    return address->guard == SASS_FALSE ||
           (address->space == CG_SPACE_CONSTANT &&
            (is_fixed || (address->bank != SASS_PARAMETER_BANK && address->bank != SASS_USER_BANK)));
}

static enum cg_skip_reason plan_instruction(struct planner *planner, uint32_t index)
{
    const struct sass_instruction *instruction = &planner->function->instructions[index];
    const struct sass_source *source = planner->function->source;
    enum sass_role role = instruction->opcode.role;
    if (role == ROLE_COLLECTIVE_START || role == ROLE_COLLECTIVE_END)
        planner->is_collective = role == ROLE_COLLECTIVE_START && sass_get(instruction->word, STARTS_COLLECTIVE);
    planner->plan->unchecked_count += !!(instruction->opcode.traits & TRAIT_UNCHECKED);
    struct sass_address address;
    for (unsigned nth = 0; (role == ROLE_ACCESS || role == ROLE_LOAD_CONSTANT) &&
                           sass_decode_address(&address, instruction->word, nth, source->family);
         nth++) {
        bool is_in_frame =
            address.space == CG_SPACE_LOCAL && address.base == SASS_STACK_POINTER && address.uniform == SASS_URZ;
        /* We keep registers below the stack pointer. */
        if (is_in_frame && address.offset < 0)
            return CG_SKIP_NOT_DECODED;
        if (is_compilers_own(&address) ||
            (address.space == CG_SPACE_CONSTANT && !sass_is_surely_used(planner->function, planner->block, index)))
            continue;
        bool has_uniform_guard = !(instruction->opcode.traits & TRAIT_QUEUED) && address.guard != SASS_TRUE;
        if (is_in_frame)
            planner->plan->safe_count++;
        else if (source->notes[index].is_relocated || planner->is_collective || has_uniform_guard ||
                 address.offset > MAX_OFFSET || address.offset < -MAX_OFFSET)
            planner->plan->unchecked_count++;
        else if (!add_access(planner, index, nth, &address))
            return CG_SKIP_NO_MEMORY;
    }
    sass_unite(&planner->written, &instruction->writes);
    /* A local address is judged by the stack pointer. */
    if (sass_has(&instruction->writes, SASS_STACK_POINTER))
        planner->open = NULL;
    sass_pending_step(&planner->pending, instruction);
    return CG_SKIP_NONE;
}

enum cg_skip_reason sass_plan_checks(struct sass_plan *plan, const struct sass_function *function)
{
    *plan = (struct sass_plan){0};
    struct sass_origin *origins = sass_find_origins(function);
    struct sass_pending *starts = sass_find_pending(function);
    struct planner planner = {.plan = plan, .function = function, .origins = origins};
    enum cg_skip_reason reason = origins && starts ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
    for (size_t i = 0; !reason && i < function->blocks.count; i++) {
        planner.block = &function->blocks.items[i];
        planner.pending = starts[i];
        planner.open = NULL;
        for (uint32_t index = planner.block->first; !reason && index < planner.block->end; index++)
            reason = plan_instruction(&planner, index);
    }
    free(origins);
    free(starts);
    return reason;
}

void sass_plan_free(struct sass_plan *plan)
{
    cg_vector_free(&plan->accesses);
    cg_vector_free(&plan->groups);
    cg_vector_free(&plan->checkpoints);
}
