#include "libguard/sass/flow.h"

#include <string.h>

#define MAX_INSTRUCTIONS (1U << 20)
#define MAX_EDGES (1U << 21)
#define BRANCH_MODE SASS_FIELD(32, 2) /* it is taken only if the warp is, or isn't, split */
#define CALL_BY_OFFSET 0x944U

struct reader {
    struct sass_function *function;
    uint32_t *block_at; /* by index: 1 + the block that starts there, or 0 */
    bool has_return;
};

static bool ends_block(const struct sass_instruction *instruction)
{
    return instruction->opcode.role >= ROLE_BRANCH;
}

static bool has_target(const struct sass_instruction *instruction)
{
    return instruction->opcode.role == ROLE_BRANCH || sass_get(instruction->word, SASS_OPCODE) == CALL_BY_OFFSET;
}

/* The function's count if the target isn't one of its instructions. */
static uint32_t target_of(const struct sass_function *function, uint32_t index)
{
    int64_t offset = sass_branch_offset(function->source->family, function->instructions[index].word);
    int64_t target = index + 1 + offset / SASS_WORD_BYTES;
    return offset % SASS_WORD_BYTES || target < 0 || target > function->count ? function->count : (uint32_t)target;
}

static bool falls_through(const struct sass_instruction *instruction)
{
    enum sass_role role = instruction->opcode.role;
    if (role != ROLE_BRANCH && role != ROLE_INDIRECT_BRANCH && role != ROLE_RETURN && role != ROLE_EXIT)
        return true;
    return instruction->guard != SASS_TRUE || sass_get(instruction->word, SASS_PREDICATE_IN) != SASS_TRUE ||
           (role == ROLE_BRANCH && sass_get(instruction->word, BRANCH_MODE));
}

static bool decode_all(struct reader *reader)
{
    struct sass_function *function = reader->function;
    const struct sass_source *source = function->source;
    bool has_entry = false, needs_entry = false;
    for (uint32_t index = 0; index < function->count; index++) {
        struct sass_instruction *instruction = &function->instructions[index];
        sass_word word;
        memcpy(&word, source->code.data + index * sizeof word, sizeof word);
        sass_decode(instruction, word, source->family);
        if ((!instruction->opcode.role && sass_may_branch(word)) ||
            (has_target(instruction) && target_of(function, index) == function->count))
            return false;
        if (has_target(instruction))
            reader->block_at[target_of(function, index)] = 1;
        reader->block_at[index] |= index == 0 || source->notes[index].is_entry || ends_block(instruction - 1);
        reader->has_return |= instruction->opcode.role == ROLE_RETURN;
        has_entry |= source->notes[index].is_entry;
        needs_entry |= instruction->opcode.role == ROLE_INDIRECT_BRANCH;
    }
    return has_entry || !needs_entry;
}

static bool add_edge(struct reader *reader, uint32_t index, bool is_after_call)
{
    struct sass_function *function = reader->function;
    uint32_t to = reader->block_at[index] - 1;
    function->blocks.items[to].has_predecessor = true;
    return function->edges.count < MAX_EDGES && cg_vector_push(&function->edges, (struct sass_edge){to, is_after_call});
}

static bool add_edges(struct reader *reader, struct sass_block *block)
{
    struct sass_function *function = reader->function;
    const struct sass_instruction *last = &function->instructions[block->end - 1];
    /* ptxas also uses a call as a long branch. */
    bool is_call = last->opcode.role == ROLE_CALL && reader->has_return, is_added = true;
    block->first_edge = (uint32_t)function->edges.count;
    if (has_target(last)) {
        is_added = add_edge(reader, target_of(function, block->end - 1), false);
    } else if (last->opcode.role == ROLE_INDIRECT_BRANCH || last->opcode.role == ROLE_CALL) {
        CG_VECTOR_EACH (entry, &function->blocks)
            is_added =
                is_added && (!function->source->notes[entry->first].is_entry || add_edge(reader, entry->first, false));
    }
    for (size_t edge = block->first_edge; is_call && edge < function->edges.count; edge++)
        function->blocks.items[function->edges.items[edge].to].is_in_subroutine = true;
    if (falls_through(last) && block->end < function->count)
        is_added = is_added && add_edge(reader, block->end, is_call);
    block->end_edge = (uint32_t)function->edges.count;
    return is_added;
}

/* Code that nothing leads to may still be called through a pointer. */
static void find_subroutines(struct sass_function *function)
{
    CG_VECTOR_EACH (block, &function->blocks)
        block->is_in_subroutine |= block->first && !block->has_predecessor;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        CG_VECTOR_EACH (block, &function->blocks) {
            SASS_EACH_EDGE (edge, function, block) {
                struct sass_block *next = &function->blocks.items[edge->to];
                has_changed |= block->is_in_subroutine && !next->is_in_subroutine && next < block;
                next->is_in_subroutine |= block->is_in_subroutine;
            }
        }
    }
    CG_VECTOR_EACH (block, &function->blocks) {
        for (uint32_t index = block->first; block->is_in_subroutine && index < block->end; index++) {
            sass_unite(&function->subroutine_reads, &function->instructions[index].reads);
            sass_unite(&function->subroutine_writes, &function->instructions[index].writes);
        }
    }
}

static enum cg_skip_reason read_blocks(struct reader *reader)
{
    struct sass_function *function = reader->function;
    if (!decode_all(reader))
        return CG_SKIP_NOT_DECODED;
    for (uint32_t index = 0; index < function->count; index++) {
        if (reader->block_at[index]) {
            if (!cg_vector_push(&function->blocks, (struct sass_block){.first = index}))
                return CG_SKIP_NO_MEMORY;
            reader->block_at[index] = (uint32_t)function->blocks.count;
        }
        function->blocks.items[function->blocks.count - 1].end = index + 1;
    }
    if (!cg_vector_reserve(&function->edges, 1))
        return CG_SKIP_NO_MEMORY;
    CG_VECTOR_EACH (block, &function->blocks)
        if (!add_edges(reader, block))
            return function->edges.count < MAX_EDGES ? CG_SKIP_NO_MEMORY : CG_SKIP_TOO_LARGE;
    find_subroutines(function);
    return CG_SKIP_NONE;
}

enum cg_skip_reason sass_function_read(struct sass_function *function, const struct sass_source *source)
{
    *function = (struct sass_function){.source = source, .count = (uint32_t)(source->code.size / SASS_WORD_BYTES)};
    if (!function->count || source->code.size % SASS_WORD_BYTES)
        return CG_SKIP_NOT_DECODED;
    if (source->code.size / SASS_WORD_BYTES > MAX_INSTRUCTIONS)
        return CG_SKIP_TOO_LARGE;
    struct reader reader = {function, calloc(function->count, sizeof *reader.block_at), false};
    function->instructions = malloc(function->count * sizeof *function->instructions);
    enum cg_skip_reason reason = reader.block_at && function->instructions ? read_blocks(&reader) : CG_SKIP_NO_MEMORY;
    free(reader.block_at);
    return reason;
}

void sass_function_free(struct sass_function *function)
{
    free(function->instructions);
    cg_vector_free(&function->blocks);
    cg_vector_free(&function->edges);
}
