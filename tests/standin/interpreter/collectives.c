/* Instructions that threads execute together. Each thread stops at one until the others have arrived. */
#include "tests/standin/interpreter/machine.h"

#include <string.h>

#define LANE_MASK (WARP_SIZE - 1)
#define EACH_LANE(lane, members)                      \
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) \
        if ((members) >> (lane)&1)

static bool is_named(const struct instruction *instruction, const char *name)
{
    return strcmp(instruction->opcode->name, name) == 0;
}

static uint64_t operand_of(const struct thread *thread, unsigned index)
{
    return read_operand(thread, &thread->waiting_at->operands[index]);
}

static void join_warp_step(struct thread *thread, const struct instruction *instruction)
{
    thread->waiting_at = instruction;
    thread->state = THREAD_AT_WARP_STEP;
}

static void join_barrier(struct thread *thread, const struct instruction *instruction)
{
    thread->waiting_at = instruction;
    thread->state = HAS(instruction, warp) ? THREAD_AT_WARP_STEP : THREAD_AT_BARRIER;
    if (HAS(instruction, arrive))
        raise_unsupported(thread, instruction);
}

struct outcome {
    uint64_t value;
    bool predicate;
};

static struct outcome shuffle(const struct thread *warp, uint32_t members, unsigned own)
{
    const struct instruction *instruction = warp[own].waiting_at;
    int step = (int)(operand_of(&warp[own], 2) & LANE_MASK);
    unsigned segment = operand_of(&warp[own], 3) >> 8 & LANE_MASK;
    int limit = (int)((own & segment) | (operand_of(&warp[own], 3) & LANE_MASK & ~segment));
    int from = (int)((own & segment) | ((unsigned)step & ~segment));
    if (HAS(instruction, up) || HAS(instruction, down))
        from = (int)own + (HAS(instruction, up) ? -step : step);
    else if (HAS(instruction, bfly))
        from = (int)own ^ step;
    bool valid = HAS(instruction, up) ? from >= limit : from <= limit;
    return (struct outcome){operand_of(&warp[valid && (members >> from & 1) ? (unsigned)from : own], 1), valid};
}

static uint32_t lanes_with(const struct thread *warp, uint32_t members, uint64_t value)
{
    uint32_t found = 0;
    EACH_LANE(lane, members)
    found |= (uint32_t)(operand_of(&warp[lane], 1) == value) << lane;
    return found;
}

static uint64_t vote(const struct instruction *instruction, uint32_t members, uint32_t ayes)
{
    if (HAS(instruction, ballot))
        return ayes;
    if (HAS(instruction, any))
        return ayes != 0;
    return ayes == members || (HAS(instruction, uni) && ayes == 0);
}

static struct outcome warp_outcome(const struct thread *warp, uint32_t members, unsigned own)
{
    const struct instruction *instruction = warp[own].waiting_at;
    if (is_named(instruction, "shfl"))
        return shuffle(warp, members, own);
    if (is_named(instruction, "vote"))
        return (struct outcome){vote(instruction, members, lanes_with(warp, members, 1)), false};
    if (is_named(instruction, "elect"))
        return (struct outcome){(unsigned)__builtin_ctz(members), (unsigned)__builtin_ctz(members) == own};
    if (is_named(instruction, "match")) {
        uint32_t alike = lanes_with(warp, members, operand_of(&warp[own], 1));
        return (struct outcome){HAS(instruction, all) && alike != members ? 0 : alike, alike == members};
    }
    if (!is_named(instruction, "redux"))
        return (struct outcome){members, false};
    uint64_t total = operand_of(&warp[own], 1);
    EACH_LANE(lane, members & ~(1U << own))
    total = combine(instruction, total, operand_of(&warp[lane], 1));
    return (struct outcome){total, false};
}

/* The lanes that take this step with `own`, or 0 while one of them has yet to arrive. */
static uint32_t gather(const struct thread *warp, unsigned size, unsigned own)
{
    const struct instruction *instruction = warp[own].waiting_at;
    bool names_members = !is_named(instruction, "activemask");
    uint64_t wanted = names_members ? operand_of(&warp[own], instruction->operand_count - 1U) : 0;
    uint32_t members = 0;
    for (unsigned lane = 0; lane < size; lane++) {
        const struct thread *other = &warp[lane];
        bool arrived =
            other->state == THREAD_AT_WARP_STEP &&
            (names_members ? other->waiting_at->opcode == instruction->opcode : other->waiting_at == instruction);
        if (arrived && (!names_members || (wanted >> lane & 1)))
            members |= 1U << lane;
        else if ((wanted >> lane & 1) && other->state != THREAD_EXITED)
            return 0;
    }
    return members;
}

bool finish_warp_steps(struct thread *warp, unsigned size)
{
    bool moved = false;
    for (unsigned own = 0; own < size; own++) {
        uint32_t members = warp[own].state == THREAD_AT_WARP_STEP ? gather(warp, size, own) : 0;
        struct outcome outcomes[WARP_SIZE];
        if (!members)
            continue;
        EACH_LANE(lane, members)
        outcomes[lane] = warp_outcome(warp, members, lane);
        EACH_LANE(lane, members)
        {
            if (!HAS(warp[lane].waiting_at, warp))
                write_pair(&warp[lane], warp[lane].waiting_at->operands, outcomes[lane].value,
                           outcomes[lane].predicate);
            warp[lane].state = THREAD_RUNNING;
        }
        moved = true;
    }
    return moved;
}

/* bar.sync a[, b] and bar.red d, a[, b], c. The barriers of a block are not told apart. */
bool finish_barriers(struct block_state *block)
{
    unsigned waiting = 0;
    unsigned ayes = 0;
    for (struct thread *thread = block->threads; thread < block->threads + block->thread_count; thread++) {
        if (thread->state == THREAD_AT_WARP_STEP)
            return false;
        waiting += thread->state == THREAD_AT_BARRIER;
        if (thread->state == THREAD_AT_BARRIER && HAS(thread->waiting_at, red))
            ayes += operand_of(thread, thread->waiting_at->operand_count - 1U) != 0;
    }
    for (struct thread *thread = block->threads; thread < block->threads + block->thread_count; thread++) {
        const struct instruction *instruction = thread->waiting_at;
        if (thread->state != THREAD_AT_BARRIER)
            continue;
        if (HAS(instruction, red))
            write_operand(thread, instruction->operands,
                          HAS(instruction, popc)  ? ayes
                          : HAS(instruction, and) ? ayes == waiting
                                                  : ayes > 0);
        thread->state = THREAD_RUNNING;
    }
    return waiting > 0;
}

const struct opcode collective_opcodes[] = {
    {"bar", join_barrier, NULL},     {"barrier", join_barrier, NULL}, {"activemask", join_warp_step, NULL},
    {"vote", join_warp_step, NULL},  {"shfl", join_warp_step, NULL},  {"match", join_warp_step, NULL},
    {"redux", join_warp_step, NULL}, {"elect", join_warp_step, NULL}, {0},
};
