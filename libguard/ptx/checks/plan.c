/*
 * Places each access's check: before its loop if its address moves by a fixed step, or else at the earliest checkpoint
 * that can know its address and whether it will happen. There should be few checkpoints, since each ends a basic block,
 * and ptxas overlaps loads only within one. An "arm" is a block that runs only under a condition, and to "hoist" a
 * check is to move it to the dominating block, under that condition. Other terms are in state.h.
 */
#include "libguard/ptx/checks/plan.h"
#include "libguard/ptx/checks/accesses.h"
#include "libguard/ptx/checks/roots.h"
#include "libguard/ptx/checks/sizes.h"

#define MAX_GROUPS 12U      /* groups at one checkpoint, where each keeps an address in registers */
#define MAX_TRIES 6U        /* checkpoints tried for an access */
#define MAX_BLOCKS 24U      /* blocks that a check is hoisted through, or that lie between a branch and its join */
#define MAX_DISTANCE 160U   /* instructions between a new group and its first access */
#define MAX_ARM_LENGTH 24U  /* instructions in an arm whose checks are hoisted, so that all threads pay for them */
#define MAX_LOOP_LOOKUPS 4U /* bounds kept in registers throughout a loop */
#define MAX_EARLY_LOADS 8U

struct place {
    uint32_t block, number; /* a checkpoint's block, and its number there, counting from 1 */
};

struct planner {
    struct ptx_checks *checks;
    struct ptx_function *function;
    uint32_t *last_call;   /* for each instruction: the position after the latest call before it in its block, or 0 */
    uint32_t *last_effect; /* the same for anything that may change memory */
    uint32_t *last_fence;  /* for each instruction: the latest wgmma.fence before it in its block, or 0 */
    struct place *latest_groups; /* for each value: the checkpoint that last took an access with it as the base */
    uint32_t *checked_at;        /* for each instruction: 1 + the position of its check, if that is in its own block */
};

/* An attempt to check an access at a point. */
struct attempt {
    struct planner *planner;
    struct ptx_point point;
    uint32_t loads[MAX_EARLY_LOADS], load_count;
};

static bool add_guard(struct ptx_guards *guards, const struct ptx_operand *guard)
{
    if (!guard || guard->kind != OPERAND_REGISTER)
        return true;
    if (guards->count == PTX_MAX_GUARDS)
        return false;
    guards->items[guards->count++] = *guard;
    return true;
}

static bool can_check(const struct ptx_search *search, const struct ptx_access *access, const struct ptx_guards *guards)
{
    const struct ptx_operand *size = ptx_size_operand(search->function, access);
    for (uint32_t i = 0; i < guards->count; i++)
        if (!ptx_can_evaluate(search, &guards->items[i]))
            return false;
    return ptx_can_find_root(search, access->origin) && (!size || ptx_can_evaluate(search, size));
}

/* A load can move up to a checkpoint in its block if it has been checked by then, and would read the same there. */
static bool provide_load(void *context, uint32_t value)
{
    struct attempt *attempt = context;
    const struct planner *planner = attempt->planner;
    const struct ptx_value *result = &planner->function->values.items[value];
    const struct ptx_instruction *load = &planner->function->instructions.items[result->instruction];
    struct ptx_search search = {planner->function, attempt->point, NULL, NULL};
    if (result->kind != VALUE_RESULT || load->opcode->operation != OP_LOAD || !load->is_simple || load->guard ||
        load->is_removed || load->operand_count != 2 || load->is_widened || (load->opcode->modifiers & MOD_ORDERED) ||
        load->opcode->spaces[0] == SPACE_PARAM || load->block != attempt->point.block ||
        planner->checked_at[result->instruction] > attempt->point.position ||
        planner->last_effect[result->instruction] > attempt->point.position ||
        !ptx_can_evaluate(&search, &load->operands[1]))
        return false;
    /* A carried root is computed where its load stands, so that load can't move. */
    if (planner->checks->facts.origins[value].kind == ORIGIN_CARRIED)
        return false;
    for (uint32_t i = 0; i < attempt->load_count; i++)
        if (attempt->loads[i] == result->instruction)
            return true;
    if (attempt->load_count == MAX_EARLY_LOADS)
        return false;
    attempt->loads[attempt->load_count++] = result->instruction;
    return true;
}

static bool try_point(struct attempt *attempt, const struct ptx_access *access, const struct ptx_guards *guards)
{
    struct ptx_search search = {attempt->planner->function, attempt->point, provide_load, attempt};
    return ptx_can_evaluate(&search, &access->base) && can_check(&search, access, guards);
}

/* Whether every path from a block's dominator soon reaches the block, with no loop, call or exit on the way. */
static bool is_plain_join(const struct ptx_function *function, uint32_t join)
{
    const struct ptx_block *blocks = function->blocks.items;
    uint32_t first = blocks[blocks[join].dominator].order, last = blocks[join].order;
    if (last - first > MAX_BLOCKS)
        return false;
    for (uint32_t order = first; order < last; order++) {
        const struct ptx_block *block = &blocks[function->order.items[order]];
        if (block->has_exit || (block->has_call && order > first) || block->successors.count > 2)
            return false;
        for (uint32_t i = 0; i < block->successors.count; i++)
            if (blocks[block->successors.items[i]].order <= order || blocks[block->successors.items[i]].order > last)
                return false;
    }
    return true;
}

static bool is_short_arm(const struct ptx_block *block)
{
    return block->predecessors.count == 1 && block->successors.count == 1 &&
           block->last - block->first < MAX_ARM_LENGTH;
}

/* Moves `*b` to its dominator, and adds to `guards` the condition under which the one leads to the other. */
static bool hoist(const struct ptx_function *function, uint32_t *b, struct ptx_guards *guards, bool any_arm)
{
    const struct ptx_block *block = &function->blocks.items[*b];
    struct ptx_operand condition = {0};
    if (!*b || function->blocks.items[block->dominator].loop != block->loop)
        return false;
    if (block->predecessors.count == 1) {
        if (!ptx_edge_condition(function, block->dominator, *b, &condition) ||
            (condition.kind == OPERAND_REGISTER && !any_arm && !is_short_arm(block)))
            return false;
    } else if (!is_plain_join(function, *b) ||
               (block->loop != PTX_NONE && function->loops.items[block->loop].header == *b)) {
        return false;
    }
    *b = block->dominator;
    return add_guard(guards, &condition);
}

static bool check_ahead_of_loop(struct planner *planner, const struct ptx_access *access, struct ptx_guards guards)
{
    const struct ptx_function *function = planner->function;
    uint32_t block = function->instructions.items[access->instruction].block, loop = function->blocks.items[block].loop;
    if (loop == PTX_NONE || !planner->checks->loops[loop].is_counted || access->space == SPACE_CLUSTER ||
        ptx_is_tile(access))
        return false;
    for (unsigned hoists = 0; !ptx_dominates(function, block, function->loops.items[loop].exiting); hoists++)
        if (hoists == MAX_BLOCKS || !hoist(function, &block, &guards, true))
            return false;
    struct ptx_loop_plan *plan = &planner->checks->loops[loop];
    struct ptx_search search = {function, plan->point, NULL, NULL};
    if (!can_check(&search, access, &guards) || !ptx_is_affine(planner->checks, loop, &access->base))
        return false;
    /* Handles have no range to test, so a fetch's handle must be the same in every iteration. */
    if (ptx_is_fetch(access) && !ptx_can_evaluate(&search, &access->base))
        return false;
    ptx_add_to_groups(planner->checks, &plan->groups, access, &guards);
    return true;
}

/* An access that must be checked inside an innermost loop can still have its bounds loaded before the loop. */
static void look_up_ahead_of_loop(struct planner *planner, const struct ptx_access *access)
{
    const struct ptx_function *function = planner->function;
    uint32_t loop = function->blocks.items[function->instructions.items[access->instruction].block].loop;
    if (loop == PTX_NONE || function->loops.items[loop].has_inner_loop || !ptx_has_root(access->origin) ||
        !ptx_needs_lookup(planner->checks, access))
        return;
    struct ptx_loop_plan *plan = &planner->checks->loops[loop];
    struct ptx_search search = {function, plan->point, NULL, NULL};
    for (uint32_t i = 0; i < plan->lookups.count; i++)
        if (ptx_same_root(plan->lookups.items[i]->origin, access->origin))
            return;
    if (plan->has_entry && plan->lookups.count < MAX_LOOP_LOOKUPS && ptx_can_find_root(&search, access->origin))
        ptx_push(function->arena, &plan->lookups, access);
}

/* Where an access can be checked, and under which predicates. `checkpoint` is NULL if no place was found. */
struct choice {
    struct ptx_checkpoint *checkpoint;
    struct ptx_guards guards;
    struct attempt attempt;
};

static bool has_room(const struct ptx_checkpoint *checkpoint, const struct ptx_access *access,
                     const struct ptx_guards *guards)
{
    int64_t distance = (int64_t)access->instruction - checkpoint->point.position / 2;
    return (checkpoint->groups.count < MAX_GROUPS && distance < MAX_DISTANCE) ||
           ptx_find_group(&checkpoint->groups, access, guards);
}

/* Looks for an existing group with the same base. Joining one costs nothing, however far back in the block it is. */
static struct choice join_group(struct planner *planner, const struct ptx_access *access,
                                const struct ptx_guards *guards, struct ptx_point earliest)
{
    struct place latest = planner->latest_groups[access->base.kind == OPERAND_REGISTER ? access->base.value : 0];
    if (!latest.number || latest.block != earliest.block)
        return (struct choice){0};
    struct ptx_checkpoint *checkpoint = &planner->checks->checkpoints[latest.block].items[latest.number - 1];
    bool joins = checkpoint->point.position >= earliest.position && ptx_find_group(&checkpoint->groups, access, guards);
    return (struct choice){.checkpoint = joins ? checkpoint : NULL, .guards = *guards};
}

static struct choice find_earliest_checkpoint(struct planner *planner, const struct ptx_access *access,
                                              struct ptx_guards guards)
{
    const struct ptx_function *function = planner->function;
    struct choice best = {0};
    uint32_t block = function->instructions.items[access->instruction].block, tries = 0;
    uint32_t limit = planner->last_call[access->instruction], fence = planner->last_fence[access->instruction];
    /* A check that stays after a wgmma runs while the tensor cores work. Moved before it, it would delay them. */
    if (fence && !ptx_is_tile(access))
        limit = (uint32_t)cg_max(limit, 2 * fence + 1);
    for (unsigned hoists = 0; hoists < MAX_BLOCKS; hoists++) {
        struct choice joined = join_group(planner, access, &guards, (struct ptx_point){block, limit});
        if (joined.checkpoint)
            return joined;
        for (uint32_t i = planner->checks->checkpoints[block].count; i-- && tries < MAX_TRIES; tries++) {
            struct ptx_checkpoint *checkpoint = &planner->checks->checkpoints[block].items[i];
            struct attempt attempt = {.planner = planner, .point = checkpoint->point};
            if (checkpoint->point.position < limit || !try_point(&attempt, access, &guards))
                return best;
            if (has_room(checkpoint, access, &guards))
                best = (struct choice){checkpoint, guards, attempt};
        }
        if (limit || !hoist(function, &block, &guards, false))
            break;
        limit = planner->last_call[function->blocks.items[block].last];
        if (function->instructions.items[function->blocks.items[block].last].opcode->operation == OP_CALL)
            break;
    }
    return best;
}

/* Whether a block is a short arm with another just after it. Such arms can share a checkpoint before the first. */
static bool starts_row_of_arms(const struct ptx_function *function, const struct ptx_block *block)
{
    if (!is_short_arm(block) || block->has_call)
        return false;
    const struct ptx_block *join = &function->blocks.items[block->successors.items[0]];
    if (join->predecessors.count == 1 || join->successors.count != 2)
        return false;
    return is_short_arm(&function->blocks.items[join->successors.items[0]]) ||
           is_short_arm(&function->blocks.items[join->successors.items[1]]);
}

static struct choice add_checkpoint(struct planner *planner, struct choice choice)
{
    struct ptx_point point = choice.attempt.point;
    uint32_t index = ptx_push(planner->function->arena, &planner->checks->checkpoints[point.block],
                              (struct ptx_checkpoint){.point = point});
    choice.checkpoint = &planner->checks->checkpoints[point.block].items[index];
    return choice;
}

/* In a loop, a check inside a short arm would keep the arm's load from overlapping those of the block before it. */
static struct choice open_checkpoint_before_arm(struct planner *planner, const struct ptx_access *access,
                                                struct ptx_guards guards)
{
    const struct ptx_function *function = planner->function;
    uint32_t block = function->instructions.items[access->instruction].block;
    const struct ptx_block *arm = &function->blocks.items[block];
    struct choice choice = {.guards = guards, .attempt.planner = planner};
    if (arm->loop == PTX_NONE || !is_short_arm(arm) || arm->has_call ||
        !hoist(function, &block, &choice.guards, false) || function->blocks.items[block].has_call ||
        planner->checks->checkpoints[block].count)
        return choice;
    choice.attempt.point = ptx_before(function, function->blocks.items[block].first);
    return try_point(&choice.attempt, access, &choice.guards) ? add_checkpoint(planner, choice) : choice;
}

/* A branch between wgmma.fence and its wgmma makes ptxas add another fence, so a tile is checked before the first. */
static struct choice open_checkpoint_before_fence(struct planner *planner, const struct ptx_access *access,
                                                  struct ptx_guards guards)
{
    const struct ptx_function *function = planner->function;
    uint32_t fence = planner->last_fence[access->instruction], block = function->instructions.items[fence].block;
    const __typeof__(*planner->checks->checkpoints) *opened = &planner->checks->checkpoints[block];
    struct choice choice = {.guards = guards, .attempt = {.planner = planner, .point = ptx_before(function, fence)}};
    if (!ptx_is_tile(access) || !fence || planner->last_call[access->instruction] > 2 * fence ||
        (opened->count && opened->items[opened->count - 1].point.position >= 2 * fence))
        return choice;
    return try_point(&choice.attempt, access, &guards) ? add_checkpoint(planner, choice) : choice;
}

static struct choice open_checkpoint(struct planner *planner, const struct ptx_access *access, struct ptx_guards guards)
{
    const struct ptx_function *function = planner->function;
    uint32_t index = access->instruction, block = function->instructions.items[index].block;
    struct choice choice = {.guards = guards, .attempt.planner = planner};
    bool hoisted = !function->job->settings->plain && starts_row_of_arms(function, &function->blocks.items[block]) &&
                   hoist(function, &block, &choice.guards, false);
    choice.attempt.point = ptx_end_of(function, block);
    if (!hoisted || !try_point(&choice.attempt, access, &choice.guards)) {
        for (block = function->instructions.items[index].block;
             function->instructions.items[index].in_call_sequence && index > function->blocks.items[block].first;
             index--)
            ptx_spend(function->job, 1);
        choice =
            (struct choice){.guards = guards, .attempt = {.planner = planner, .point = ptx_before(function, index)}};
        if (!try_point(&choice.attempt, access, &guards))
            return choice;
    }
    return add_checkpoint(planner, choice);
}

static void commit(struct planner *planner, const struct ptx_access *access, const struct choice *choice)
{
    struct ptx_function *function = planner->function;
    struct ptx_point point = choice->checkpoint->point;
    for (uint32_t i = 0; i < choice->attempt.load_count; i++) {
        struct ptx_instruction *load = &function->instructions.items[choice->attempt.loads[i]];
        load->is_removed = true;
        function->values.items[load->operands[0].value].defined = point;
        ptx_push(function->arena, &choice->checkpoint->early_loads, choice->attempt.loads[i]);
    }
    ptx_add_to_groups(planner->checks, &choice->checkpoint->groups, access, &choice->guards);
    planner->latest_groups[access->base.kind == OPERAND_REGISTER ? access->base.value : 0] = (struct place){
        point.block, (uint32_t)(choice->checkpoint - planner->checks->checkpoints[point.block].items) + 1};
    if (point.block == function->instructions.items[access->instruction].block)
        planner->checked_at[access->instruction] = point.position + 1;
}

static void plan_access(struct planner *planner, const struct ptx_access *access)
{
    struct ptx_guards guards = {0};
    struct choice choice = {0};
    add_guard(&guards, planner->function->instructions.items[access->instruction].guard);
    if (!planner->function->job->settings->plain) {
        if (ptx_is_proved_safe(planner->checks, access) || check_ahead_of_loop(planner, access, guards))
            return;
        look_up_ahead_of_loop(planner, access);
        choice = find_earliest_checkpoint(planner, access, guards);
        if (!choice.checkpoint)
            choice = open_checkpoint_before_arm(planner, access, guards);
        if (!choice.checkpoint)
            choice = open_checkpoint_before_fence(planner, access, guards);
    }
    if (!choice.checkpoint)
        choice = open_checkpoint(planner, access, guards);
    if (choice.checkpoint) {
        commit(planner, access, &choice);
    } else if (ptx_has_bounds(planner->checks, access)) {
        planner->checks->checked_count--;
        planner->checks->unchecked_count++;
    }
}

static void find_calls_and_effects(struct planner *planner)
{
    const struct ptx_function *function = planner->function;
    for (uint32_t i = 1; i < function->instructions.count; i++) {
        const struct ptx_instruction *previous = &function->instructions.items[i - 1];
        if (previous->block != previous[1].block)
            continue;
        enum ptx_operation operation = previous->opcode->operation;
        bool has_effect = operation >= OP_CALL || (previous->opcode->modifiers & MOD_ORDERED);
        planner->last_call[i] = operation == OP_CALL ? 2 * i - 1 : planner->last_call[i - 1];
        planner->last_effect[i] = has_effect ? 2 * i - 1 : planner->last_effect[i - 1];
        planner->last_fence[i] = operation == OP_WGMMA_FENCE ? i - 1 : planner->last_fence[i - 1];
    }
}

void ptx_plan_checks(struct ptx_checks *checks)
{
    struct ptx_function *function = checks->function;
    struct planner planner = {.checks = checks, .function = function};
    planner.last_call = ptx_new(function->arena, uint32_t, function->instructions.count);
    planner.last_effect = ptx_new(function->arena, uint32_t, function->instructions.count);
    planner.last_fence = ptx_new(function->arena, uint32_t, function->instructions.count);
    planner.checked_at = ptx_new(function->arena, uint32_t, function->instructions.count);
    planner.latest_groups = ptx_new(function->arena, struct place, function->values.count);
    checks->loops = ptx_new(function->arena, struct ptx_loop_plan, function->loops.count);
    find_calls_and_effects(&planner);
    for (uint32_t loop = 0; loop < function->loops.count; loop++)
        ptx_analyse_loop(checks, loop);
    for (uint32_t i = 0; i < checks->accesses.count; i++)
        plan_access(&planner, &checks->accesses.items[i]);
}
