/* Formats the PTX instructions that we add. code.h defines the terms. */
#include "libguard/ptx/emit/code.h"

#include <inttypes.h>
#include <stdio.h>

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
    code->is_rare = ptx_new(function->arena, bool, function->blocks.count);
}

void ptx_insert_at(struct ptx_code *code, struct ptx_point point, enum ptx_phase phase)
{
    struct ptx_span text = code->function->instructions.items[point.position / 2].text;
    struct ptx_insertion insertion = {text.start + point.position % 2 * text.length,
                                      point.position,
                                      phase,
                                      {(uint32_t)code->function->job->added_code.length, 0},
                                      NULL};
    ptx_push(code->function->arena, &code->insertions, insertion);
    code->point = point;
    ptx_forget_computed(code);
}

void ptx_discard_insertion(struct ptx_code *code)
{
    code->function->job->added_code.length = code->insertions.items[--code->insertions.count].text.start;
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

uint32_t ptx_frequency_of(const struct ptx_function *function, uint32_t block)
{
    enum { OUTSIDE_LOOPS = 256, ITERATIONS = 8, MAX_FREQUENCY = 1 << 24 };
    uint32_t frequency = OUTSIDE_LOOPS, loop = function->blocks.items[block].loop;
    for (; loop != PTX_NONE && frequency < MAX_FREQUENCY; loop = function->loops.items[loop].parent)
        frequency *= ITERATIONS;
    return frequency;
}

static void mark(struct ptx_code *code, uint32_t frequency)
{
    if (code->marks_frequencies)
        ptx_emit(code, ".pragma \"frequency %" PRIu32 "\";", frequency);
}

void ptx_mark_hot(struct ptx_code *code, uint32_t block)
{
    if (code->is_rare[block])
        ptx_mark_rare(code, block);
    else
        mark(code, ptx_frequency_of(code->function, block));
}

void ptx_mark_rare(struct ptx_code *code, uint32_t block)
{
    enum { RARITY = 128 };
    mark(code, ptx_frequency_of(code->function, block) / RARITY);
}

void ptx_mark_cold(struct ptx_code *code)
{
    mark(code, 1);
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

void ptx_declare_temporaries(const struct ptx_code *code, struct cg_text *output)
{
    if (code->slot_count)
        cg_text_printf(output, "\n\t.local .align 8 .b64 " PTX_SLOTS "[%" PRIu32 "];", code->slot_count);
    for (size_t i = 0; i < CG_COUNT(register_kinds); i++)
        if (code->register_counts[i])
            cg_text_printf(output, "\n\t.reg .%s %s<%" PRIu32 ">;", register_kinds[i].type, register_kinds[i].prefix,
                           code->register_counts[i]);
}
