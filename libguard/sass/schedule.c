#include "libguard/sass/schedule.h"

#include <string.h>

/* The cycles from an instruction to one that uses its result. Each is at least what ptxas leaves. */
enum {
    INTEGER_LATENCY = 5,
    CONSTANT_LATENCY = 2, /* to a uniform register */
    SLOW_LATENCY = 14,
    MMA_LATENCY = 40,
    DOUBLE_MMA_LATENCY = 160,
    GUARD_EXTRA = 8, /* a predicate takes this much longer to reach a guard, a vote or a queue */
    QUEUE_EXTRA = 1, /* and a register to reach a queue or a wide product */
    BRANCH_STALL = 5,
    LONGEST_STALL = 15,
    LONGEST_STALL_IN_TURN = 11,
};

#define WORD(low, high) ((sass_word)(high) << 64 | (low))
#define NOP WORD(0x7918, 0)
#define BRANCH WORD(0x7947, 0x03800000)
#define CALL WORD(0x7944, 0x03c00000)
#define RETURN WORD(0x7950, 0x03c00000)
#define MOVE_IMMEDIATE WORD(0x7802, 0xf00)

static int32_t later(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

static sass_word with_stall(sass_word word, uint64_t stall)
{
    return sass_put(sass_put(word, SASS_STALL, stall), SASS_KEEPS_TURN, stall <= LONGEST_STALL_IN_TURN);
}

static sass_word with_control(sass_word word, uint64_t stall)
{
    return sass_put(sass_put(with_stall(word, stall), SASS_WRITE_BOARD, SASS_NO_BOARD), SASS_READ_BOARD, SASS_NO_BOARD);
}

static void append(struct sass_code *code, sass_word word)
{
    code->failed |= !cg_vector_push(&code->words, word);
    code->now += (int32_t)sass_get(word, SASS_STALL);
}

void sass_delay(struct sass_code *code, int32_t cycles)
{
    while (cycles > 0 && !code->failed) {
        sass_word *last = &code->words.items[code->words.count - 1];
        uint64_t stall = sass_get(*last, SASS_STALL), more = cg_min((uint64_t)cycles, LONGEST_STALL - stall);
        /* The instruction before a stub's or routine's first is never the one that ran before it. */
        if (!more || sass_opcode_of(*last).role >= ROLE_BRANCH) {
            append(code, with_control(NOP, 1));
            cycles--;
            continue;
        }
        *last = with_stall(*last, stall + more);
        code->now += (int32_t)more;
        cycles -= (int32_t)more;
    }
}

static int32_t latency_of(const struct sass_instruction *instruction, unsigned reg)
{
    const struct sass_opcode *opcode = &instruction->opcode;
    if (opcode->traits & TRAIT_QUEUED)
        return SASS_BOARD_LATENCY;
    if (opcode->c >= 4)
        return opcode->d == 8 ? DOUBLE_MMA_LATENCY : MMA_LATENCY;
    if (reg >= SASS_P0)
        return INTEGER_LATENCY + (opcode->traits & TRAIT_SLOW && opcode->a);
    if (reg >= SASS_UR0)
        return opcode->role == ROLE_LOAD_CONSTANT ? CONSTANT_LATENCY : SLOW_LATENCY;
    return opcode->traits & TRAIT_SLOW ? SLOW_LATENCY : INTEGER_LATENCY;
}

static int32_t earliest_start(const struct sass_code *code, const struct sass_instruction *instruction)
{
    bool is_plain = !(instruction->opcode.traits & (TRAIT_QUEUED | TRAIT_SLOW));
    int32_t start = code->now, extra = is_plain && instruction->opcode.d < 2 ? 0 : QUEUE_EXTRA;
    SASS_EACH (reg, &instruction->reads) {
        bool is_early = reg == sass_predicate_register(instruction->guard) || (reg >= SASS_UR0 && !is_plain);
        start = later(start, code->ready[reg] + (is_early ? GUARD_EXTRA : extra));
    }
    SASS_EACH (reg, &instruction->writes)
        start = later(start, code->ready[reg] + extra);
    return start;
}

static void schedule(struct sass_code *code, struct sass_instruction *instruction, unsigned boards)
{
    boards |= sass_boards_for(&code->pending, &instruction->reads, &instruction->writes);
    sass_delay(code, earliest_start(code, instruction) - code->now);
    sass_word word = sass_put(instruction->word, SASS_WAITS, boards);
    code->is_board_raised &= !(boards >> code->board & 1);
    if (instruction->opcode.traits & TRAIT_QUEUED) {
        bool has_result = sass_next(&instruction->writes, 0) < SASS_REGISTERS;
        word = sass_put(with_stall(word, SASS_BOARD_LATENCY), has_result ? SASS_WRITE_BOARD : SASS_READ_BOARD,
                        code->board);
        code->is_board_raised = true;
    }
    SASS_EACH (reg, &instruction->writes) {
        code->ready[reg] = code->now + latency_of(instruction, reg);
        code->settled = later(code->settled, code->ready[reg] + (reg >= SASS_P0 ? GUARD_EXTRA : QUEUE_EXTRA));
    }
    /* The uniform datapath could overwrite a register before an instruction on its way to the lanes has read it. */
    SASS_EACH (reg, &instruction->reads)
        if (reg >= SASS_UR0 && reg < SASS_P0)
            code->ready[reg] = later(code->ready[reg], code->now + SASS_BOARD_LATENCY);
    instruction->word = word;
    sass_pending_step(&code->pending, instruction);
    append(code, word);
}

static void emit(struct sass_code *code, sass_word word, unsigned guard, uint64_t stall, unsigned boards)
{
    struct sass_instruction instruction;
    sass_decode(&instruction, sass_put(with_control(word, stall), SASS_GUARD, guard), code->family);
    schedule(code, &instruction, boards);
}

void sass_emit(struct sass_code *code, sass_word word)
{
    emit(code, word, code->guard, 1, 0);
}

void sass_settle(struct sass_code *code, unsigned boards)
{
    boards |= (unsigned)code->is_board_raised << code->board;
    sass_delay(code, code->settled - code->now);
    if (boards)
        emit(code, NOP, SASS_TRUE, 1, boards);
}

void sass_emit_moved(struct sass_code *code, sass_word word)
{
    append(code, sass_put(word, SASS_REUSE, 0));
}

void sass_start_settled(struct sass_code *code)
{
    code->guard = SASS_TRUE;
    code->is_board_raised = false;
    code->pending = (struct sass_pending){0};
    code->now = code->settled = GUARD_EXTRA;
    memset(code->ready, 0, sizeof code->ready);
}

/* Looks back from the instruction at `index` for results that are still on their way. */
static void note_results_in_flight(struct sass_code *code, const struct sass_function *function, uint32_t index)
{
    int32_t started = code->now - BRANCH_STALL;
    while (index-- && started > code->now - DOUBLE_MMA_LATENCY) {
        const struct sass_instruction *instruction = &function->instructions[index];
        started -= later((int32_t)sass_get(instruction->word, SASS_STALL), 1);
        if (started + latency_of(instruction, 0) + 2 * SLOW_LATENCY < code->now)
            continue;
        SASS_EACH (reg, &instruction->writes)
            code->ready[reg] = later(code->ready[reg], started + latency_of(instruction, reg));
    }
}

sass_word sass_start_stub(struct sass_code *code, const struct sass_function *function, uint32_t index,
                          const struct sass_pending *pending)
{
    sass_start_settled(code);
    code->pending = *pending;
    /* Where a branch led to this block, its stall and ours have passed since any result that we can't see. */
    code->now = code->settled = 2 * BRANCH_STALL;
    for (size_t reg = 0; reg < SASS_REGISTERS; reg++)
        code->ready[reg] = reg < SASS_UR0 ? 0 : reg < SASS_P0 ? SLOW_LATENCY : INTEGER_LATENCY + 1;
    note_results_in_flight(code, function, index);
    int64_t offset = ((int64_t)code->words.count - index - 1) * SASS_WORD_BYTES;
    return sass_with_branch_offset(code->family, with_control(BRANCH, BRANCH_STALL), offset);
}

int32_t sass_longest_latency(const struct sass_function *function)
{
    int32_t longest = 0;
    for (uint32_t index = 0; index < function->count; index++)
        longest = later(longest, latency_of(&function->instructions[index], 0));
    return longest;
}

void sass_aim(struct sass_code *code, size_t branch, size_t target)
{
    int64_t offset = ((int64_t)target - (int64_t)branch - 1) * SASS_WORD_BYTES;
    if (!code->failed)
        code->words.items[branch] = sass_with_branch_offset(code->family, code->words.items[branch], offset);
}

static size_t jump(struct sass_code *code, sass_word word, unsigned predicate, size_t target)
{
    emit(code, word, predicate, BRANCH_STALL, 0);
    sass_aim(code, code->words.count - 1, target);
    return code->words.count - 1;
}

size_t sass_branch(struct sass_code *code, unsigned predicate, size_t target)
{
    return jump(code, BRANCH, predicate, target);
}

void sass_fork(struct sass_code *code, struct sass_fork *fork, unsigned predicate)
{
    sass_settle(code, 0);
    fork->branch = sass_branch(code, predicate, 0);
    fork->pending = code->pending;
    fork->now = code->now;
    memcpy(fork->ready, code->ready, sizeof fork->ready);
}

/* What follows can't count on the time that either alternative took, or on what it waited for. */
static void land(struct sass_code *code, const struct sass_fork *fork)
{
    sass_aim(code, fork->branch, code->words.count);
    code->pending = fork->pending;
    code->now = code->settled = fork->now;
    memcpy(code->ready, fork->ready, sizeof code->ready);
}

void sass_fork_else(struct sass_code *code, struct sass_fork *fork)
{
    sass_settle(code, 0);
    size_t to_end = sass_branch(code, SASS_TRUE, 0);
    land(code, fork);
    fork->branch = to_end;
}

void sass_fork_end(struct sass_code *code, const struct sass_fork *fork)
{
    sass_settle(code, 0);
    land(code, fork);
    /* A later stall is added to the instruction before, which both alternatives must therefore run. */
    append(code, with_control(NOP, 1));
}

void sass_call(struct sass_code *code, unsigned link, size_t target)
{
    emit(code, sass_put(MOVE_IMMEDIATE, SASS_D, link), SASS_TRUE, 1, 0);
    size_t move = code->words.count - 1;
    sass_settle(code, 0);
    uint64_t next = jump(code, CALL, SASS_TRUE, target) + 1;
    if (!code->failed)
        code->words.items[move] = sass_put(code->words.items[move], SASS_IMMEDIATE, next * SASS_WORD_BYTES);
}

void sass_return(struct sass_code *code, unsigned link, unsigned predicate)
{
    sass_settle(code, 0);
    jump(code, sass_put(RETURN, SASS_A, link), predicate, 0);
}
