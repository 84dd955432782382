/* Copies a loop's text with new labels, and without the checks that were added to it. See copies.h. */
#include "libguard/ptx/emit/copies.h"
#include "libguard/ptx/ir/cfg.h"
#include "libguard/ptx/ir/lex.h"

#include <inttypes.h>
#include <string.h>

/* ptxas must assemble each copied instruction once more. */
#define MAX_INSTRUCTIONS 1024U
#define FIRST_ISA_WITH_ACTIVEMASK 62U

/* Starts at the labels and directives that stand before an instruction, and returns where they end. */
static uint32_t start_gap(const struct ptx_function *function, uint32_t instruction, struct ptx_lexer *lexer)
{
    const struct ptx_instruction *previous = &function->instructions.items[instruction - 1];
    ptx_lexer_start(lexer, function->job, previous->text.start + previous->text.length, previous->line);
    return previous[1].text.start;
}

/* Only registers can be declared a second time, and only within braces that are copied too. */
static bool follows_declaration(const struct ptx_function *function, uint32_t instruction, bool is_in_braces)
{
    struct ptx_lexer lexer;
    bool in_registers = false;
    for (uint32_t end = start_gap(function, instruction, &lexer); lexer.token.span.start < end; ptx_take(&lexer)) {
        in_registers = is_in_braces && (ptx_at(&lexer, ".reg") || (in_registers && !ptx_at(&lexer, ";")));
        if (lexer.token.kind == TOKEN_DIRECTIVE && !in_registers && !ptx_at(&lexer, ".loc") &&
            !ptx_at(&lexer, ".pragma"))
            return true;
    }
    return false;
}

/* Barriers, shuffles and the like need a warp's threads at one instruction, and volatile accesses may count on that. */
static bool works_alone(const struct ptx_instruction *instruction)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    enum ptx_operation operation = opcode->operation;
    if (opcode->modifiers & MOD_ORDERED || instruction->is_target_list)
        return false;
    return operation <= OP_LOAD || operation == OP_MARKER || operation == OP_BRANCH || operation == OP_EXIT ||
           (operation == OP_EFFECT && opcode->addresses[0].measure == MEASURE_TYPE &&
            !strstr(opcode->mnemonic, ".sync"));
}

/* nvcc often leaves a loop through a block of its own that only branches, in the middle of the loop's text. */
static bool is_copied(const struct ptx_function *function, uint32_t loop, uint32_t block)
{
    const struct ptx_block *blocks = function->blocks.items;
    return ptx_loop_contains(function, loop, block) ||
           (blocks[block].first == blocks[block].last && blocks[block].predecessors.count == 1 &&
            blocks[block].successors.count == 1 &&
            function->instructions.items[blocks[block].last].opcode->operation == OP_BRANCH &&
            ptx_loop_contains(function, loop, blocks[block].predecessors.items[0]));
}

bool ptx_can_copy_loop(const struct ptx_function *function, uint32_t loop, struct ptx_copy *copy)
{
    const struct ptx_block *blocks = function->blocks.items;
    const struct ptx_instruction *instructions = function->instructions.items;
    const struct ptx_loop *shape = &function->loops.items[loop];
    /* A debugger should find each line in one place. */
    if (function->module->is_debug || function->module->isa < FIRST_ISA_WITH_ACTIVEMASK)
        return false;
    /* A copy would lose the tests of its loaded values along with its filters. */
    if (function->job->settings->init_check)
        return false;
    *copy = (struct ptx_copy){.first = shape->header, .last = shape->header};
    while (is_copied(function, loop, copy->first - 1) && shape->header - copy->first < MAX_INSTRUCTIONS)
        copy->first--;
    while (copy->last + 2 < function->blocks.count && is_copied(function, loop, copy->last + 1) &&
           copy->last - shape->header < MAX_INSTRUCTIONS)
        copy->last++;
    uint32_t first = blocks[copy->first].first, last = blocks[copy->last].last, scope = instructions[first].scope;
    ptx_spend(function->job, copy->last - copy->first);
    if (last - first >= MAX_INSTRUCTIONS || instructions[last + 1].scope != scope ||
        instructions[blocks[shape->header].first].scope != scope ||
        instructions[(ptx_end_of(function, shape->entry).position + 1) / 2].scope != scope)
        return false;
    for (uint32_t b = copy->first; b <= copy->last; b++)
        for (uint32_t i = 0; i < blocks[b].successors.count; i++)
            if ((blocks[b].successors.items[i] < copy->first || blocks[b].successors.items[i] > copy->last) &&
                ptx_loop_contains(function, loop, blocks[b].successors.items[i]))
                return false;
    for (uint32_t i = first; i <= last; i++, ptx_spend(function->job, 1))
        if (!works_alone(&instructions[i]) || follows_declaration(function, i, instructions[i].scope != scope))
            return false;
    return true;
}

/* `failed` can be true in a correct program, and must not split a warp whose threads would have stayed together. */
void ptx_enter_copy_unless(struct ptx_code *code, const struct ptx_copy *copy, uint32_t header, struct ptx_term failed)
{
    /* ptxas works out a fixed condition and drops the loop that can't run, but not if a vote stands between. */
    struct ptx_term any_failed = failed;
    if (!failed.is_fixed) {
        struct ptx_term lanes = ptx_temporary(code, 32);
        any_failed = ptx_temporary(code, 1);
        ptx_emit(code, "activemask.b32 %s;", lanes.text);
        ptx_emit(code, "vote.sync.any.pred %s, %s, %s;", any_failed.text, failed.text, lanes.text);
    }
    ptx_branch_if(code, any_failed, false, copy->labels + header - copy->first);
}

static void append_input(const struct ptx_job *job, uint32_t start, uint32_t end, struct cg_text *output)
{
    cg_text_append(output, job->text + start, end - start);
}

static void append_gap_without_labels(const struct ptx_function *function, uint32_t instruction, struct cg_text *output)
{
    struct ptx_span previous = function->instructions.items[instruction - 1].text;
    struct ptx_lexer lexer;
    uint32_t end = start_gap(function, instruction, &lexer), copied = previous.start + previous.length;
    while (lexer.token.span.start < end) {
        uint32_t start = ptx_take(&lexer).span.start;
        if (ptx_accept(&lexer, ":")) {
            append_input(function->job, copied, start, output);
            copied = lexer.taken_end;
        }
    }
    append_input(function->job, copied, end, output);
}

static void append_instruction(const struct ptx_function *function, const struct ptx_copy *copy,
                               const struct ptx_instruction *instruction, struct cg_text *output)
{
    const struct ptx_operand *target =
        instruction->opcode->operation == OP_BRANCH ? &instruction->operands[instruction->operand_count - 1] : NULL;
    uint32_t block = target ? function->instructions.items[target->id].block : PTX_NONE;
    if (target && block >= copy->first && block <= copy->last) {
        append_input(function->job, instruction->text.start, target->text.start, output);
        cg_text_printf(output, " $cg_%" PRIu32 ";", copy->labels + block - copy->first);
    } else {
        append_input(function->job, instruction->text.start, instruction->text.start + instruction->text.length,
                     output);
    }
}

/* Checks after the loop may need its snapshots and roots, so those stay. */
static void append_insertions(const struct ptx_code *code, uint32_t position, uint32_t *next, struct cg_text *output)
{
    for (; *next < code->insertions.count && code->insertions.items[*next].position == position; ++*next) {
        const struct ptx_insertion *insertion = &code->insertions.items[*next];
        if (insertion->phase != PHASE_SNAPSHOT && insertion->phase != PHASE_ROOT && insertion->phase != PHASE_EDGE)
            continue;
        cg_text_append(output, cg_text_string(&code->function->job->added_code) + insertion->text.start,
                       insertion->text.length);
        cg_text_add(output, "\n\t");
    }
}

void ptx_append_copy(const struct ptx_code *code, const struct ptx_copy *copy, uint32_t end, struct cg_text *output)
{
    const struct ptx_function *function = code->function;
    const struct ptx_block *blocks = function->blocks.items;
    uint32_t next = end, after = copy->labels + copy->last + 1 - copy->first;
    while (next && code->insertions.items[next - 1].position >= 2 * blocks[copy->first].first)
        next--;
    cg_text_printf(output, "\n\tbra $cg_%" PRIu32 ";", after);
    for (uint32_t b = copy->first; b <= copy->last; b++) {
        cg_text_printf(output, "\n\t$cg_%" PRIu32 ":", copy->labels + b - copy->first);
        for (uint32_t i = blocks[b].first; i <= blocks[b].last; i++) {
            append_gap_without_labels(function, i, output);
            if (i == blocks[b].first && code->marks_frequencies)
                cg_text_printf(output, ".pragma \"frequency %" PRIu32 "\";\n\t", ptx_frequency_of(function, b));
            append_insertions(code, 2 * i, &next, output);
            append_instruction(function, copy, &function->instructions.items[i], output);
            append_insertions(code, 2 * i + 1, &next, output);
        }
    }
    cg_text_printf(output, "\n\t$cg_%" PRIu32 ":", after);
}
