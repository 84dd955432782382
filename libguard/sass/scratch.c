#include "libguard/sass/scratch.h"

#define NEW_COUNT SASS_FIELD(32, 10)
#define MMA_WITH_REGISTERS 0xd00U /* in the form of a wgmma whose first matrix is in registers */
#define NONE SASS_REGISTERS

static void find_uniform_pairs(struct sass_room *room, const struct sass_set *touched)
{
    size_t found = 0;
    for (unsigned pair = SASS_URZ - 3; pair > SASS_UR0 && found < CG_COUNT(room->uniform_pairs); pair -= 2)
        if (!sass_has(touched, pair) && !sass_has(touched, pair + 1))
            room->uniform_pairs[found++] = pair;
}

bool sass_find_room(struct sass_room *room, const struct sass_function *function)
{
    const struct sass_source *source = function->source;
    struct sass_set touched = {0}, reserved = {0}, window = {0};
    uint64_t limit = source->register_limit;
    for (const struct sass_instruction *at = function->instructions; at < function->instructions + function->count;
         at++) {
        sass_unite(&touched, &at->reads);
        sass_unite(&touched, &at->writes);
        if (at->opcode.role == ROLE_SET_REGISTER_COUNT)
            limit = cg_min(limit, sass_get(at->word, NEW_COUNT));
        /* A wgmma goes on using its registers until a wait that may be far away. */
        if (at->opcode.role == ROLE_WARPGROUP_MMA) {
            sass_unite(&reserved, &at->writes);
            if ((sass_get(at->word, SASS_OPCODE) & ~0xffU) == MMA_WITH_REGISTERS)
                sass_add(&reserved, at->operands[0].value, at->opcode.a);
        }
    }
    *room = (struct sass_room){.counted_boards = sass_counted_boards(function),
                               .registers = (unsigned)cg_max(source->registers, SASS_WINDOW + SASS_HIDDEN_REGISTERS)};
    sass_add(&window, 0, SASS_WINDOW);
    if (sass_overlap(&reserved, &window) || (source->is_kernel && limit < SASS_WINDOW + SASS_HIDDEN_REGISTERS))
        return false;
    sass_add(&reserved, SASS_STACK_POINTER, 1);
    sass_add(&room->usable, 0, (unsigned)cg_max(limit, SASS_WINDOW + SASS_HIDDEN_REGISTERS) - SASS_HIDDEN_REGISTERS);
    sass_add(&room->usable, SASS_P0, SASS_TRUE);
    sass_remove(&room->usable, &reserved);
    /* The threads of a warp share these, so another function's may be live in threads that took another branch. */
    if (source->is_kernel && !source->calls_linked_code)
        find_uniform_pairs(room, &touched);
    return true;
}

/* By how little it costs to take a register: free ones, those that must be saved, those that must be waited for. */
struct choices {
    struct sass_set by_cost[3];
    const struct sass_set *live;
};

static unsigned find_run(const struct sass_set *set, unsigned first, unsigned end, unsigned count)
{
    for (unsigned reg = sass_next(set, first); reg < end; reg = sass_next(set, reg + 1))
        if (reg % count == 0 && (~set->words[reg / 64] >> reg % 64 & ((1U << count) - 1)) == 0)
            return reg;
    return NONE;
}

static unsigned take(struct sass_scratch *scratch, struct choices *choices, bool is_predicate, unsigned count)
{
    unsigned first = NONE;
    for (size_t cost = 0; cost < CG_COUNT(choices->by_cost) && first == NONE; cost++)
        first = find_run(&choices->by_cost[cost], is_predicate ? SASS_P0 : 0, is_predicate ? SASS_PT : SASS_RZ, count);
    struct sass_set taken = {0};
    sass_add(&taken, first, count);
    for (size_t cost = 0; cost < CG_COUNT(choices->by_cost); cost++)
        sass_remove(&choices->by_cost[cost], &taken);
    SASS_EACH (reg, &taken)
        if (sass_has(choices->live, reg))
            sass_add(&scratch->borrowed, reg, 1);
    return first;
}

static void move_borrowed(const struct sass_scratch *scratch, struct sass_code *code, bool is_saving)
{
    int32_t offset = -(int32_t)SASS_STACK_BYTES;
    SASS_EACH (reg, &scratch->borrowed) {
        if (reg >= SASS_RZ)
            break;
        unsigned bytes = reg % 2 == 0 && sass_has(&scratch->borrowed, reg + 1) ? 8 : 4;
        offset += offset % (int32_t)bytes ? 4 : 0;
        if (is_saving)
            sass_store_stack(code, offset, bytes, reg);
        else
            sass_load_stack(code, reg, bytes, offset);
        offset += (int32_t)bytes;
        reg += bytes == 8;
    }
}

/* Waiting for our own loads also waits for all else on their scoreboard, so take the emptiest. */
static unsigned choose_board(const struct sass_pending *pending, unsigned counted_boards)
{
    unsigned best = 0, least = UINT32_MAX;
    for (unsigned board = SASS_BOARDS; board--;) {
        unsigned cost = (counted_boards >> board & 1) * 4 + (sass_next(&pending->writes[board], 0) < NONE) * 2 +
                        (sass_next(&pending->reads[board], 0) < NONE);
        best = cost < least ? board : best;
        least = (unsigned)cg_min(cost, least);
    }
    return best;
}

bool sass_take_scratch(struct sass_scratch *scratch, struct sass_code *code, struct sass_room *room,
                       const struct sass_set *live, const struct sass_checkpoint *checkpoint)
{
    struct choices choices = {{[2] = room->usable}, live};
    sass_remove(&choices.by_cost[2], &checkpoint->inputs);
    choices.by_cost[1] = choices.by_cost[2];
    for (unsigned board = 0; board < SASS_BOARDS; board++) {
        sass_remove(&choices.by_cost[1], &checkpoint->pending.writes[board]);
        sass_remove(&choices.by_cost[1], &checkpoint->pending.reads[board]);
    }
    choices.by_cost[0] = choices.by_cost[1];
    sass_remove(&choices.by_cost[0], live);

    unsigned highest = 0;
    if (scratch->work_count)
        highest = (scratch->work = take(scratch, &choices, false, scratch->work_count)) + scratch->work_count - 1;
    if (scratch->needs_address)
        highest = (unsigned)cg_max(highest, (scratch->address = take(scratch, &choices, false, 2)) + 1);
    bool has_all = true;
    for (unsigned i = 0; i < scratch->predicate_count; i++) {
        scratch->predicates[i] = take(scratch, &choices, true, 1) - SASS_P0;
        has_all &= scratch->predicates[i] < SASS_TRUE;
    }
    scratch->saved_predicates = SASS_RZ;
    if (sass_next(&scratch->borrowed, SASS_P0) < NONE)
        highest = (unsigned)cg_max(highest, scratch->saved_predicates = take(scratch, &choices, false, 1));
    if (!has_all || highest >= SASS_RZ)
        return false;
    room->registers = (unsigned)cg_max(room->registers, highest + 1 + SASS_HIDDEN_REGISTERS);

    for (size_t i = 0; i < CG_COUNT(room->uniform_pairs) && room->uniform_pairs[i]; i++)
        code->ready[room->uniform_pairs[i]] = code->ready[room->uniform_pairs[i] + 1] = 0;
    code->board = choose_board(&checkpoint->pending, room->counted_boards);
    move_borrowed(scratch, code, true);
    if (scratch->saved_predicates != SASS_RZ)
        sass_save_predicates(code, scratch->saved_predicates);
    return true;
}

void sass_return_scratch(const struct sass_scratch *scratch, struct sass_code *code)
{
    if (scratch->saved_predicates != SASS_RZ)
        sass_restore_predicates(code, scratch->saved_predicates);
    move_borrowed(scratch, code, false);
    if (sass_next(&scratch->borrowed, 0) < NONE)
        sass_settle(code, 0);
}
