/* Formats the PTX instructions that we add, and splices them into the function's text. code.h defines the terms. */
#include "libguard/ptx/emit/code.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *type, *prefix;
} register_kinds[] = {{"pred", "%cg_p"}, {"b16", "%cg_h"}, {"b32", "%cg_r"}, {"b64", "%cg_d"}};

static unsigned kind_of(unsigned bits)
{
    return bits == 1 ? 0 : bits <= 16 ? 1 : bits == 32 ? 2 : 3;
}

const char *ptx_bit_type(unsigned bits)
{
    return register_kinds[kind_of(bits)].type;
}

void ptx_code_start(struct ptx_code *code, struct ptx_function *function)
{
    *code = (struct ptx_code){.function = function};
    code->values = ptx_new(function->arena, struct ptx_value_code, function->values.count);
}

void ptx_insert_at(struct ptx_code *code, struct ptx_point point, enum ptx_phase phase)
{
    struct ptx_span text = code->function->instructions.items[point.position / 2].text;
    struct ptx_insertion insertion = {text.start + point.position % 2 * text.length,
                                      point.position,
                                      phase,
                                      {(uint32_t)code->function->job->added_code.length, 0}};
    ptx_push(code->function->arena, &code->insertions, insertion);
    code->point = point;
    ptx_forget_computed(code);
}

struct cg_text *ptx_start_line(struct ptx_code *code)
{
    cg_text_add(&code->function->job->added_code, "\n\t");
    return &code->function->job->added_code;
}

void ptx_end_text(struct ptx_code *code)
{
    struct ptx_job *job = code->function->job;
    struct ptx_insertion *insertion = &code->insertions.items[code->insertions.count - 1];
    if (job->added_code.failed || job->added_code.length > INT32_MAX)
        ptx_out_of_memory(job);
    insertion->text.length = (uint32_t)job->added_code.length - insertion->text.start;
}

void ptx_continue(struct ptx_code *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    cg_text_vprintf(&code->function->job->added_code, format, arguments);
    va_end(arguments);
    ptx_end_text(code);
}

uint32_t ptx_reserve_register(struct ptx_code *code, unsigned bits)
{
    return code->register_counts[kind_of(bits)]++;
}

struct ptx_term ptx_numbered_register(unsigned bits, uint32_t number)
{
    struct ptx_term term = {.bits = (uint8_t)bits};
    (void)snprintf(term.text, sizeof term.text, "%s%" PRIu32, register_kinds[kind_of(bits)].prefix, number);
    return term;
}

struct ptx_term ptx_temporary(struct ptx_code *code, unsigned bits)
{
    return ptx_numbered_register(bits, ptx_reserve_register(code, bits));
}

struct ptx_term ptx_constant(int64_t value, unsigned bits)
{
    struct ptx_term term = {.bits = (uint8_t)bits, .is_constant = true, .constant = ptx_wrap((uint64_t)value, bits)};
    (void)snprintf(term.text, sizeof term.text, "%" PRId64, term.constant);
    return term;
}

struct ptx_term ptx_copy(struct ptx_code *code, const char *source, unsigned bits)
{
    struct ptx_term result = ptx_temporary(code, bits);
    ptx_emit(code, "mov.%s %s, %s;", ptx_bit_type(bits), result.text, source);
    return result;
}

void ptx_assign(struct ptx_code *code, struct ptx_term target, struct ptx_term source)
{
    ptx_emit(code, "mov.%s %s, %s;", ptx_bit_type(target.bits), target.text, source.text);
}

struct ptx_term ptx_binary(struct ptx_code *code, const char *operation, struct ptx_term a, struct ptx_term b)
{
    struct ptx_term result = ptx_temporary(code, a.bits);
    ptx_emit(code, "%s%u %s, %s, %s;", operation, a.bits, result.text, a.text, b.text);
    return result;
}

static bool equals(struct ptx_term term, int64_t value)
{
    return term.is_constant && term.constant == value;
}

struct ptx_term ptx_add(struct ptx_code *code, struct ptx_term a, struct ptx_term b)
{
    if (a.is_constant && b.is_constant)
        return ptx_constant((int64_t)((uint64_t)a.constant + (uint64_t)b.constant), a.bits);
    return equals(a, 0) ? b : equals(b, 0) ? a : ptx_binary(code, "add.s", a, b);
}

struct ptx_term ptx_offset(struct ptx_code *code, struct ptx_term a, int64_t offset)
{
    return ptx_add(code, a, ptx_constant(offset, a.bits));
}

struct ptx_term ptx_subtract(struct ptx_code *code, struct ptx_term a, struct ptx_term b)
{
    return b.is_constant ? ptx_offset(code, a, (int64_t) - (uint64_t)b.constant) : ptx_binary(code, "sub.s", a, b);
}

struct ptx_term ptx_multiply(struct ptx_code *code, struct ptx_term a, struct ptx_term b)
{
    if (a.is_constant && b.is_constant)
        return ptx_constant((int64_t)((uint64_t)a.constant * (uint64_t)b.constant), a.bits);
    if (equals(a, 0) || equals(b, 1))
        return a;
    return equals(b, 0) || equals(a, 1) ? b : ptx_binary(code, "mul.lo.s", a, b);
}

struct ptx_term ptx_resize(struct ptx_code *code, struct ptx_term a, unsigned bits, bool is_signed)
{
    if (a.bits == bits)
        return a;
    if (a.is_constant)
        return ptx_constant(is_signed || a.bits > bits ? a.constant : a.constant & ((1LL << a.bits) - 1), bits);
    char sign = is_signed ? 's' : 'u';
    struct ptx_term result = ptx_temporary(code, bits);
    ptx_emit(code, "cvt.%c%u.%c%u %s, %s;", sign, bits, sign, a.bits, result.text, a.text);
    return result;
}

struct ptx_term ptx_select(struct ptx_code *code, struct ptx_term condition, struct ptx_term a, struct ptx_term b)
{
    struct ptx_term result = ptx_temporary(code, a.bits);
    ptx_emit(code, "selp.b%u %s, %s, %s, %s;", a.bits, result.text, a.text, b.text, condition.text);
    return result;
}

struct ptx_term ptx_compare(struct ptx_code *code, const char *comparison, char sign, struct ptx_term a,
                            struct ptx_term b, struct ptx_term otherwise)
{
    struct ptx_term result = ptx_temporary(code, 1);
    ptx_emit(code, "setp.%s%s.%c%u %s, %s, %s%s%s;", comparison, otherwise.bits ? ".or" : "", sign, a.bits, result.text,
             a.text, b.text, otherwise.bits ? ", " : "", otherwise.text);
    return result;
}

static struct ptx_term combine(struct ptx_code *code, const char *operation, struct ptx_term a, struct ptx_term b)
{
    if (!a.bits || !b.bits)
        return a.bits ? a : b;
    struct ptx_term result = ptx_temporary(code, 1);
    ptx_emit(code, "%s.pred %s, %s, %s;", operation, result.text, a.text, b.text);
    return result;
}

struct ptx_term ptx_both(struct ptx_code *code, struct ptx_term a, struct ptx_term b)
{
    return combine(code, "and", a, b);
}

struct ptx_term ptx_either(struct ptx_code *code, struct ptx_term a, struct ptx_term b)
{
    return combine(code, "or", a, b);
}

uint32_t ptx_new_label(struct ptx_code *code)
{
    return code->label_count++;
}

void ptx_place_label(struct ptx_code *code, uint32_t label)
{
    ptx_emit(code, "$cg_%" PRIu32 ":", label);
}

void ptx_branch_if(struct ptx_code *code, struct ptx_term condition, bool wanted, uint32_t label)
{
    ptx_emit(code, "@%s%s bra $cg_%" PRIu32 ";", wanted ? "" : "!", condition.text, label);
}

void ptx_mark_hot(struct ptx_code *code, uint32_t block)
{
    enum { OUTSIDE_LOOPS = 256, ITERATIONS = 8, MAX_FREQUENCY = 1 << 24 };
    const struct ptx_function *function = code->function;
    uint32_t frequency = OUTSIDE_LOOPS, loop = function->blocks.items[block].loop;
    for (; loop != PTX_NONE && frequency < MAX_FREQUENCY; loop = function->loops.items[loop].parent)
        frequency *= ITERATIONS;
    if (code->marks_frequencies)
        ptx_emit(code, ".pragma \"frequency %" PRIu32 "\";", frequency);
}

void ptx_mark_cold(struct ptx_code *code)
{
    if (code->marks_frequencies)
        ptx_emit(code, ".pragma \"frequency 1\";");
}

struct ptx_term ptx_snapshot(struct ptx_code *code, uint32_t value)
{
    unsigned bits = code->function->values.items[value].bits;
    if (!code->values[value].snapshot)
        code->values[value].snapshot = ptx_reserve_register(code, bits) + 1;
    return ptx_numbered_register(bits, code->values[value].snapshot - 1);
}

void ptx_forget_computed(struct ptx_code *code)
{
    code->generation++;
}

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
    if (code->slot_count)
        cg_text_printf(output, "\n\t.local .align 8 .b64 " PTX_SLOTS "[%" PRIu32 "];", code->slot_count);
    for (size_t i = 0; i < CG_COUNT(register_kinds); i++)
        if (code->register_counts[i])
            cg_text_printf(output, "\n\t.reg .%s %s<%" PRIu32 ">;", register_kinds[i].type, register_kinds[i].prefix,
                           code->register_counts[i]);

    uint32_t copied = function->definition->body + 1, next = 0;
    for (uint32_t position = 0; position < 2 * function->instructions.count; position++) {
        const struct ptx_instruction *instruction = &function->instructions.items[position / 2];
        for (; next < code->insertions.count && code->insertions.items[next].position == position; next++) {
            const struct ptx_insertion *insertion = &code->insertions.items[next];
            copy_input(job, output, &copied, insertion->offset);
            cg_text_append(output, cg_text_string(&job->added_code) + insertion->text.start, insertion->text.length);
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
