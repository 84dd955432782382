/* Splices the PTX that was added to a function into its text. code.h defines the terms. */
#include "libguard/ptx/emit/copies.h"

#include <stdlib.h>

/* A snapshot costs nothing in machine code, and outlives later writes to the program's register and its scope. */
static void take_snapshots(struct ptx_code *code)
{
    const struct ptx_function *function = code->function;
    for (uint32_t v = 1; v < function->values.count; v++) {
        if (!code->values[v].snapshot || code->values[v].is_moved)
            continue;
        const struct ptx_value *value = &function->values.items[v];
        struct ptx_span name = function->registers.items[value->reg].name;
        ptx_insert_at(code, value->defined, PHASE_SNAPSHOT);
        ptx_emit(code, "mov.%s %s, %.*s;", ptx_bit_type(value->bits), ptx_snapshot(code, v).text, (int)name.length,
                 function->job->text + name.start);
    }
}

static int compare_insertions(const void *left, const void *right)
{
    const struct ptx_insertion *a = left, *b = right;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    if (a->phase != b->phase)
        return a->phase < b->phase ? -1 : 1;
    return (a->text.start > b->text.start) - (a->text.start < b->text.start);
}

static void copy_input(const struct ptx_job *job, struct cg_text *output, uint32_t *copied, uint32_t end)
{
    if (end > *copied)
        cg_text_append(output, job->text + *copied, end - *copied);
    *copied = (uint32_t)cg_max(*copied, end);
}

void ptx_splice(struct ptx_code *code, struct cg_text *output)
{
    const struct ptx_function *function = code->function;
    const struct ptx_job *job = function->job;
    take_snapshots(code);
    if (code->insertions.count)
        qsort(code->insertions.items, code->insertions.count, sizeof(struct ptx_insertion), compare_insertions);
    cg_text_add(output, "{");
    ptx_declare_temporaries(code, output);

    uint32_t copied = function->definition->body + 1, next = 0;
    for (uint32_t position = 0; position < 2 * function->instructions.count; position++) {
        const struct ptx_instruction *instruction = &function->instructions.items[position / 2];
        for (; next < code->insertions.count && code->insertions.items[next].position == position; next++) {
            const struct ptx_insertion *insertion = &code->insertions.items[next];
            copy_input(job, output, &copied, insertion->offset);
            cg_text_append(output, cg_text_string(&job->added_code) + insertion->text.start, insertion->text.length);
            if (insertion->copy)
                ptx_append_copy(code, insertion->copy, next, output);
            if (position % 2 == 0 && insertion->text.length && insertion->phase != PHASE_ARGUMENTS)
                cg_text_add(output, "\n\t");
        }
        if (position % 2 == 0 && instruction->is_removed) {
            copy_input(job, output, &copied, instruction->text.start);
            copied = instruction->text.start + instruction->text.length;
        }
    }
    copy_input(job, output, &copied, function->definition->end);
}
