#include "libguard/sass/plan.h"

#include "libguard/sass/speculation.h"
#include "libguard/sass/uses.h"

#include <string.h>

#define MAX_GUARDS 4 /* a stub needs the other three predicates */
#define MAX_OFFSET (1 << 24)
#define MAX_DISTANCE 256U /* from a checkpoint to its accesses */
#define RECENT 32U        /* and to the access that it is made for */
#define STARTS_COLLECTIVE SASS_BIT(86)

/* About how many instructions each thing adds. */
enum {
    COST_OF_STEP = 2,
    COST_OF_INDEX = 3,
    COST_OF_CHECKPOINT = 6,
    COST_OF_ADDRESS = 7,
    COST_OF_LOST_ROOT = 100, /* not in instructions: an access that jumps into another buffer would pass */
};

struct planner {
    struct sass_plan *plan;
    const struct sass_function *function;
    const struct sass_origin *origins;
    const struct sass_set *usable;
    const struct sass_block *block;
    struct sass_pending pending[RECENT]; /* before the latest instructions, by index */
    uint32_t earliest;                   /* the first instruction that can be a checkpoint for what follows */
    uint32_t memory_is_same_from;        /* the same, for an access whose memory is tested */
    bool is_collective;                  /* the warp's threads run this part in a special mode, which we don't leave */
};

/* One way to check an access. */
struct choice {
    struct sass_access access;
    struct sass_set inputs;
    size_t checkpoint; /* its number, or the one that it would get */
    bool is_new;
    unsigned cost;
};

/* A stub can't borrow the registers that it tests, and may need two aligned runs of four. */
static bool leaves_room(const struct planner *planner, const struct sass_set *inputs)
{
    int runs = 0;
    for (size_t i = 0; i < SASS_UR0 / 64; i++) {
        uint64_t left = planner->usable->words[i] & ~inputs->words[i];
        runs += __builtin_popcountll(left & left >> 1 & left >> 2 & left >> 3 & UINT64_C(0x1111111111111111));
    }
    return runs >= 2 && __builtin_popcountll(inputs->words[SASS_P0 / 64]) <= MAX_GUARDS;
}

static bool can_join(const struct planner *planner, const struct sass_checkpoint *checkpoint,
                     const struct sass_set *inputs)
{
    const struct sass_set none = {0};
    uint64_t awaited = sass_boards_for(&checkpoint->pending, &checkpoint->inputs, &none) |
                       sass_get(planner->function->instructions[checkpoint->index].word, SASS_WAITS);
    struct sass_set all = checkpoint->inputs;
    return (!sass_unite(&all, inputs) || leaves_room(planner, &all)) &&
           !(sass_boards_for(&checkpoint->pending, inputs, &none) & ~awaited);
}

static unsigned cost_of(const struct planner *planner, const struct choice *choice)
{
    const struct sass_access *access = &choice->access, *accesses = planner->plan->accesses.items;
    const struct sass_formula *formula = &access->formula;
    bool has_small_index = formula->kind == BASE_ROOT && !sass_has_wide_index(formula);
    unsigned cost = has_small_index ? COST_OF_INDEX
                                    : COST_OF_ADDRESS + !!formula->scale + 2 * sass_has_wide_index(formula) +
                                          2 * (formula->kind == BASE_ROOT);
    for (size_t number = planner->plan->accesses.count;
         !choice->is_new && number-- && accesses[number].index >= access->checkpoint;)
        if (accesses[number].checkpoint == access->checkpoint && sass_are_on_one_walk(&accesses[number], access))
            cost = (unsigned)cg_min(cost, accesses[number].formula.scale == formula->scale ? 0 : COST_OF_STEP);
    return cost + (choice->is_new ? COST_OF_CHECKPOINT : 0) +
           (access->origin.may_be_loaded && formula->kind != BASE_LOADED ? COST_OF_LOST_ROOT : 0);
}

/* Goes back from the access for as long as its address can be worked out, and takes the cheapest place. */
static struct choice choose(const struct planner *planner, const struct sass_access *access)
{
    const struct sass_plan *plan = planner->plan;
    struct choice best = {.cost = UINT32_MAX};
    struct sass_rewind rewind;
    sass_rewind_start(&rewind, &access->address, &access->origin);
    size_t next = plan->checkpoints.count;
    bool has_changed = true;
    for (uint32_t at = access->index;;) {
        bool exists = next && plan->checkpoints.items[next - 1].index == at;
        next -= exists;
        if (sass_rewind_is_whole(&rewind) &&
            (exists ? at == access->index || can_join(planner, &plan->checkpoints.items[next], &rewind.inputs)
                    : has_changed && access->index - at < RECENT)) {
            struct choice choice = {*access, rewind.inputs, next, !exists, 0};
            choice.access.checkpoint = at;
            choice.access.formula = rewind.formula;
            choice.access.address.offset = (int32_t)rewind.offset;
            choice.cost = cost_of(planner, &choice);
            best = choice.cost < best.cost ? choice : best;
        }
        if (!best.cost || (access->used_word && at <= planner->memory_is_same_from) || at-- <= planner->earliest ||
            access->index - at > MAX_DISTANCE)
            return best;
        const struct sass_instruction *instruction = &planner->function->instructions[at];
        has_changed = sass_overlap(&instruction->writes, &rewind.inputs);
        if ((has_changed && planner->function->source->notes[at].is_relocated) ||
            !sass_rewind_step(&rewind, instruction, &planner->origins[at]))
            return best;
    }
}

static struct sass_access describe(const struct planner *planner, uint32_t index, unsigned nth,
                                   const struct sass_address *address)
{
    struct sass_note note = planner->function->source->notes[index];
    struct sass_access access = {.index = index, .address = *address, .size = address->size};
    if (nth == 0 && !address->is_generic)
        access.origin = planner->origins[index];
    access.origin.is_rounded = planner->origins[index].is_rounded;
    unsigned used = note.used_bytes & ((1U << address->size) - 1);
    if (used) {
        access.unused_bytes = (uint8_t)__builtin_ctz(used);
        access.size = (uint8_t)(32 - __builtin_clz(used) - access.unused_bytes);
    }
    /* An atomic on 1 or 2 bytes is done on the enclosing word. A caller may have done the rounding. */
    bool has_caller = !planner->function->source->is_kernel || planner->block->is_in_subroutine;
    access.may_overhang =
        address->size == 4 && !used && address->access != CG_ACCESS_WRITE && address->space != CG_SPACE_CONSTANT &&
        (note.is_small_atomic || address->is_compare_and_swap || access.origin.is_rounded || has_caller);
    access.size = access.may_overhang ? 1 : access.size;
    if (planner->function->source->init_check && nth == 0 && !access.unused_bytes)
        access.used_word = (uint8_t)sass_used_word(planner->function, planner->block, index, access.size);
    access.site = index;
    for (size_t earlier = planner->plan->accesses.count; earlier--;) {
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
    struct choice choice = choose(planner, &access);
    if (!cg_vector_push(&plan->accesses, choice.access) || !cg_vector_reserve(&plan->checkpoints, 1))
        return false;
    struct sass_checkpoint *checkpoint = &plan->checkpoints.items[choice.checkpoint];
    if (choice.is_new) {
        memmove(checkpoint + 1, checkpoint, (plan->checkpoints.count++ - choice.checkpoint) * sizeof *checkpoint);
        *checkpoint = (struct sass_checkpoint){.index = choice.access.checkpoint,
                                               .pending = planner->pending[choice.access.checkpoint % RECENT]};
    }
    sass_unite(&checkpoint->inputs, &choice.inputs);
    return true;
}

/* The low bits of a generic address in shared or local memory are its address there. */
static bool add_in_each_space(struct planner *planner, uint32_t index, unsigned nth, struct sass_address address)
{
    static const uint8_t windows[] = {CG_SPACE_SHARED, CG_SPACE_LOCAL};
    bool is_added = add_access(planner, index, nth, &address);
    planner->plan->checked_count++;
    address.is_generic = address.space == CG_SPACE_NONE && !planner->origins[index].has_root &&
                         address.base != SASS_RZ && address.uniform == SASS_URZ;
    for (size_t i = 0; address.is_generic && i < CG_COUNT(windows); i++) {
        address.space = windows[i];
        is_added = is_added && add_access(planner, index, nth, &address);
    }
    return is_added;
}

static bool is_compilers_own(const struct sass_address *address)
{
    bool is_fixed = address->base == SASS_RZ && address->uniform == SASS_URZ;
    return address->guard == SASS_FALSE ||
           (address->space == CG_SPACE_CONSTANT &&
            (is_fixed || (address->bank != SASS_PARAMETER_BANK && address->bank != SASS_USER_BANK)));
}

/* Marks a checkpoint in the block of the call at `index`. The call itself may not move, but its arguments' moves may.
 */
static bool precede_assertion(struct planner *planner, uint32_t index)
{
    const struct sass_function *function = planner->function;
    struct sass_plan *plan = planner->plan;
    /* A call doesn't say whom it calls, so the module must have no other callee. */
    if (function->source->calls_linked_code || function->source->calls_system_code ||
        function->instructions[index].guard != SASS_TRUE)
        return false;
    size_t count = plan->checkpoints.count;
    if (count && plan->checkpoints.items[count - 1].index >= planner->block->first) {
        plan->checkpoints.items[count - 1].precedes_assertion = true;
        return true;
    }
    for (uint32_t at = index; at-- > planner->earliest && index - at < RECENT;)
        if (function->instructions[at].opcode.role == ROLE_MOVE && !function->source->notes[at].is_relocated)
            return cg_vector_push(&plan->checkpoints,
                                  ((struct sass_checkpoint){.index = at,
                                                            .precedes_assertion = true,
                                                            .pending = planner->pending[at % RECENT]}));
    return false;
}

static enum cg_skip_reason plan_instruction(struct planner *planner, uint32_t index)
{
    const struct sass_instruction *instruction = &planner->function->instructions[index];
    const struct sass_source *source = planner->function->source;
    enum sass_role role = instruction->opcode.role;
    if (role == ROLE_COLLECTIVE_START || role == ROLE_COLLECTIVE_END)
        planner->is_collective = role == ROLE_COLLECTIVE_START && sass_get(instruction->word, STARTS_COLLECTIVE);
    planner->plan->unchecked_count += !!(instruction->opcode.traits & TRAIT_UNCHECKED);
    if (role == ROLE_TRAP || (role == ROLE_EXTERNAL_CALL && source->may_assert && !precede_assertion(planner, index)))
        planner->plan->has_silent_trap = true;
    struct sass_address address;
    for (unsigned nth = 0; (role == ROLE_ACCESS || role == ROLE_LOAD_CONSTANT) &&
                           sass_decode_address(&address, instruction->word, nth, source->family);
         nth++) {
        bool is_in_frame = sass_is_in_frame(&address);
        /* We keep registers below the stack pointer. */
        if (is_in_frame && address.offset < 0)
            return CG_SKIP_NOT_DECODED;
        if (is_compilers_own(&address) ||
            (address.space == CG_SPACE_CONSTANT && !sass_is_surely_used(planner->function, planner->block, index)))
            continue;
        bool has_uniform_guard = !(instruction->opcode.traits & TRAIT_QUEUED) && address.guard != SASS_TRUE;
        if (is_in_frame)
            planner->plan->checked_count++;
        else if (source->notes[index].is_relocated || planner->is_collective || has_uniform_guard ||
                 address.offset > MAX_OFFSET || address.offset < -MAX_OFFSET)
            planner->plan->unchecked_count++;
        else if (!add_in_each_space(planner, index, nth, address))
            return CG_SKIP_NO_MEMORY;
    }
    /* A local address is judged by the stack pointer, below which a stub also saves registers. */
    if (sass_has(&instruction->writes, SASS_STACK_POINTER) || planner->is_collective || role == ROLE_COLLECTIVE_END)
        planner->earliest = index + 1;
    if (source->init_check && sass_lets_memory_change(instruction))
        planner->memory_is_same_from = index + 1;
    planner->pending[(index + 1) % RECENT] = planner->pending[index % RECENT];
    sass_pending_step(&planner->pending[(index + 1) % RECENT], instruction);
    return CG_SKIP_NONE;
}

/* Marks the checkpoints that a later branch leads back to. */
static void find_loops(struct sass_plan *plan, const struct sass_function *function)
{
    uint32_t target = UINT32_MAX;
    size_t number = plan->checkpoints.count;
    for (size_t i = function->blocks.count; i--;) {
        const struct sass_block *block = &function->blocks.items[i];
        SASS_EACH_EDGE (edge, function, block)
            target = (uint32_t)cg_min(target, edge->to);
        for (; number && plan->checkpoints.items[number - 1].index >= block->first; number--)
            plan->checkpoints.items[number - 1].is_in_loop = target <= i;
    }
}

enum cg_skip_reason sass_plan_checks(struct sass_plan *plan, const struct sass_function *function,
                                     const struct sass_set *usable)
{
    *plan = (struct sass_plan){0};
    struct sass_origin *origins = sass_find_origins(function);
    struct sass_pending *starts = sass_find_pending(function);
    struct planner *planner = malloc(sizeof *planner);
    enum cg_skip_reason reason = origins && starts && planner ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
    if (!reason)
        *planner = (struct planner){.plan = plan, .function = function, .origins = origins, .usable = usable};
    for (size_t i = 0; !reason && i < function->blocks.count; i++) {
        planner->block = &function->blocks.items[i];
        planner->earliest = planner->block->first;
        planner->pending[planner->earliest % RECENT] = starts[i];
        for (uint32_t index = planner->block->first; !reason && index < planner->block->end; index++)
            reason = plan_instruction(planner, index);
    }
    if (!reason && !sass_form_groups(plan))
        reason = CG_SKIP_NO_MEMORY;
    find_loops(plan, function);
    free(origins);
    free(starts);
    free(planner);
    return reason;
}

void sass_plan_free(struct sass_plan *plan)
{
    cg_vector_free(&plan->accesses);
    cg_vector_free(&plan->groups);
    cg_vector_free(&plan->checkpoints);
}
