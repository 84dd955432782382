#include "libguard/sass/scoreboards.h"

#define OPERATIONS 512U
#define LAST_BOARD (SASS_BOARDS - 1)

static bool has_any(const struct sass_set *set, unsigned end)
{
    return sass_next(set, 0) < end;
}

unsigned sass_counted_boards(const struct sass_function *function)
{
    unsigned boards = 0;
    for (const struct sass_instruction *at = function->instructions; at < function->instructions + function->count;
         at++)
        if (at->opcode.role == ROLE_COUNTED_BOARD)
            boards |= 1U << sass_get(at->word, SASS_WRITE_BOARD) | 1U << sass_get(at->word, SASS_READ_BOARD);
    return boards & SASS_ALL_BOARDS;
}

static void add_board(struct sass_function *function, uint32_t index, struct sass_field field, unsigned board)
{
    sass_word *word = &function->instructions[index].word;
    *word = sass_put(*word, field, board);
    if (index + 1 < function->count && sass_get(function->instructions[index + 1].word, SASS_WAITS) >> board & 1)
        *word = sass_put(*word, SASS_STALL, cg_max(sass_get(*word, SASS_STALL), SASS_BOARD_LATENCY));
}

/* Each takes the scoreboard of the next one of its kind, which the program waits for at about the right time. */
static void complete(struct sass_function *function, struct sass_field field, bool for_results)
{
    uint8_t next_boards[OPERATIONS] = {0}; /* 1 + the scoreboard */
    for (uint32_t index = function->count; index--;) {
        struct sass_instruction *instruction = &function->instructions[index];
        uint8_t *next = &next_boards[sass_get(instruction->word, SASS_OPERATION)];
        uint64_t board = sass_get(instruction->word, field);
        /* Doubles are queued on some GPUs only. */
        bool is_queued =
            instruction->opcode.traits & TRAIT_QUEUED || (*next && for_results && instruction->opcode.role);
        bool has_result = has_any(&instruction->writes, SASS_REGISTERS);
        if (board < SASS_BOARDS)
            *next = (uint8_t)(board + 1);
        else if (is_queued && (for_results ? has_result : !has_result && has_any(&instruction->reads, SASS_P0)))
            add_board(function, index, field, *next ? *next - 1U : LAST_BOARD);
    }
}

void sass_complete_boards(struct sass_function *function)
{
    complete(function, SASS_WRITE_BOARD, true);
    complete(function, SASS_READ_BOARD, false);
}

void sass_pending_step(struct sass_pending *pending, const struct sass_instruction *instruction)
{
    uint64_t waits = sass_get(instruction->word, SASS_WAITS);
    for (unsigned board = 0; board < SASS_BOARDS; board++) {
        if (waits >> board & 1) {
            pending->writes[board] = pending->reads[board] = (struct sass_set){0};
        } else if (instruction->guard == SASS_TRUE) {
            sass_remove(&pending->writes[board], &instruction->sure_writes);
            sass_remove(&pending->reads[board], &instruction->sure_writes);
        }
    }
    uint64_t write_board = sass_get(instruction->word, SASS_WRITE_BOARD);
    uint64_t read_board = sass_get(instruction->word, SASS_READ_BOARD);
    read_board = read_board < SASS_BOARDS ? read_board : write_board;
    if (write_board < SASS_BOARDS)
        sass_unite(&pending->writes[write_board], &instruction->writes);
    if (read_board < SASS_BOARDS) {
        sass_unite(&pending->reads[read_board], &instruction->reads);
        /* Predicates are read at once. */
        pending->reads[read_board].words[SASS_P0 / 64] = 0;
    }
}

unsigned sass_boards_for(const struct sass_pending *pending, const struct sass_set *reads,
                         const struct sass_set *writes)
{
    unsigned boards = 0;
    for (unsigned board = 0; board < SASS_BOARDS; board++)
        if (sass_overlap(&pending->writes[board], reads) || sass_overlap(&pending->writes[board], writes) ||
            sass_overlap(&pending->reads[board], writes))
            boards |= 1U << board;
    return boards;
}

static bool pass_on(struct sass_pending *to, const struct sass_pending *from)
{
    bool has_grown = false;
    for (unsigned board = 0; board < SASS_BOARDS; board++) {
        has_grown |= sass_unite(&to->writes[board], &from->writes[board]);
        has_grown |= sass_unite(&to->reads[board], &from->reads[board]);
    }
    return has_grown;
}

struct sass_pending *sass_find_pending(const struct sass_function *function)
{
    /* One more holds what is pending at any return. */
    struct sass_pending *starts = calloc(function->blocks.count + 1, sizeof *starts);
    for (bool has_grown = starts; has_grown;) {
        struct sass_pending *at_returns = &starts[function->blocks.count];
        has_grown = false;
        for (size_t i = 0; i < function->blocks.count; i++) {
            const struct sass_block *block = &function->blocks.items[i];
            struct sass_pending pending = starts[i];
            for (uint32_t index = block->first; index < block->end; index++)
                sass_pending_step(&pending, &function->instructions[index]);
            if (function->instructions[block->end - 1].opcode.role == ROLE_RETURN)
                has_grown |= pass_on(at_returns, &pending);
            SASS_EACH_EDGE (edge, function, block) {
                has_grown |= pass_on(&starts[edge->to], &pending) && edge->to <= i;
                if (edge->is_after_call)
                    pass_on(&starts[edge->to], at_returns);
            }
        }
    }
    return starts;
}
