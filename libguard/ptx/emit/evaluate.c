/* Makes the program's values available to a check, from a snapshot or by repeating instructions. See evaluate.h. */
#include "libguard/ptx/emit/evaluate.h"
#include "libguard/ptx/ir/cfg.h"
#include "libguard/ptx/ir/values.h"

#include <inttypes.h>

#define MAX_STEPS 96U
#define MAX_DEPTH 24U
#define MAX_OPERANDS 6U

static bool exists_at(const struct ptx_function *function, uint32_t value, struct ptx_point point)
{
    return !value || ptx_precedes(function, function->values.items[value].defined, point);
}

static bool search_operand(const struct ptx_search *search, const struct ptx_operand *operand, unsigned depth,
                           unsigned *steps)
{
    if (operand->kind != OPERAND_REGISTER)
        return operand->kind == OPERAND_INTEGER || operand->kind == OPERAND_FLOAT || operand->kind == OPERAND_SYMBOL ||
               operand->kind == OPERAND_SPECIAL;
    if (exists_at(search->function, operand->value, search->point))
        return true;
    if (depth == MAX_DEPTH || ++*steps > MAX_STEPS)
        return false;
    const struct ptx_instruction *formula = ptx_formula(search->function, operand->value);
    if (!formula || formula->operand_count > MAX_OPERANDS)
        return search->provide && search->provide(search->context, operand->value);
    for (uint32_t i = 1; i < formula->operand_count; i++)
        if (!search_operand(search, &formula->operands[i], depth + 1, steps))
            return false;
    return true;
}

bool ptx_can_evaluate(const struct ptx_search *search, const struct ptx_operand *operand)
{
    unsigned steps = 0;
    return search_operand(search, operand, 0, &steps);
}

static struct ptx_term register_for_value(struct ptx_code *code, uint32_t value)
{
    unsigned bits = code->function->values.items[value].bits;
    code->values[value].generation = code->generation;
    code->values[value].computed = ptx_reserve_register(code, bits);
    return ptx_numbered_register(bits, code->values[value].computed);
}

struct ptx_term ptx_bind(struct ptx_code *code, uint32_t value, struct ptx_term initial)
{
    struct ptx_term term = register_for_value(code, value);
    ptx_assign(code, term, initial);
    return term;
}

static struct ptx_term evaluate_register(struct ptx_code *code, const struct ptx_operand *operand, unsigned bits);

static void repeat(struct ptx_code *code, const struct ptx_instruction *instruction, struct ptx_term result)
{
    struct ptx_job *job = code->function->job;
    /* The operands are evaluated first, since doing so in the loop below would emit code in the middle of a line. */
    for (uint32_t i = 1; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == OPERAND_REGISTER && instruction->operands[i].value)
            evaluate_register(code, &instruction->operands[i], 0);
    ptx_emit(code, "%s %s", instruction->opcode->mnemonic, result.text);
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        ptx_continue(code, ", %s%s", operand->is_address ? "[" : "", operand->is_negated ? "!" : "");
        if (operand->kind == OPERAND_REGISTER)
            ptx_continue(code, "%s",
                         evaluate_register(code, operand, code->function->registers.items[operand->id].bits).text);
        else if (operand->kind == OPERAND_INTEGER)
            ptx_continue(code, "%" PRId64, operand->integer);
        else
            ptx_continue(code, "%.*s", (int)operand->text.length, job->text + operand->text.start);
        if (operand->integer && operand->kind != OPERAND_INTEGER && operand->kind != OPERAND_FLOAT)
            ptx_continue(code, "+%" PRId64, operand->integer);
        ptx_continue(code, "%s", operand->is_address ? "]" : "");
    }
    ptx_continue(code, ";");
}

struct ptx_term ptx_recompute(struct ptx_code *code, const struct ptx_instruction *instruction)
{
    struct ptx_term result = register_for_value(code, instruction->operands[0].value);
    repeat(code, instruction, result);
    return result;
}

static struct ptx_term evaluate_register(struct ptx_code *code, const struct ptx_operand *operand, unsigned bits)
{
    const struct ptx_function *function = code->function;
    uint32_t value = operand->value;
    if (!value)
        return ptx_temporary(code, bits);
    if (code->values[value].generation == code->generation)
        return ptx_numbered_register(function->values.items[value].bits, code->values[value].computed);
    if (exists_at(function, value, code->point))
        return ptx_snapshot(code, value);
    const struct ptx_instruction *formula = ptx_formula(function, value);
    if (!formula)
        ptx_fail(function->job, ptx_writer(function, value)->text.start, "a check needs this value before it exists");
    return ptx_recompute(code, formula);
}

static bool is_fixed(const struct ptx_function *function, const struct ptx_operand *operand, unsigned *steps)
{
    const struct ptx_instruction *formula = ++*steps < MAX_DEPTH ? ptx_integer_formula(function, operand) : NULL;
    for (uint32_t i = 1; formula && i < formula->operand_count; i++)
        if (!is_fixed(function, &formula->operands[i], steps))
            return false;
    return formula || operand->kind == OPERAND_INTEGER || operand->kind == OPERAND_SYMBOL;
}

struct ptx_term ptx_evaluate(struct ptx_code *code, const struct ptx_operand *operand, unsigned bits)
{
    code->varying_reads += !is_fixed(code->function, operand, &(unsigned){0});
    int64_t constant;
    if (bits > 1 && ptx_constant_of(code->function, operand, &constant))
        return ptx_constant(operand->is_address && operand->kind == OPERAND_INTEGER ? 0 : constant, bits);
    if (operand->kind != OPERAND_REGISTER) {
        struct ptx_term result = ptx_temporary(code, bits);
        ptx_emit(code, "mov.%s %s, %.*s;", ptx_bit_type(bits), result.text, (int)operand->text.length,
                 code->function->job->text + operand->text.start);
        return operand->is_address || bits == 1 ? result : ptx_offset(code, result, operand->integer);
    }
    struct ptx_term term = evaluate_register(code, operand, bits);
    if (!operand->is_negated)
        return term;
    struct ptx_term negated = ptx_temporary(code, 1);
    ptx_emit(code, "not.pred %s, %s;", negated.text, term.text);
    return negated;
}

void ptx_move_instruction(struct ptx_code *code, uint32_t instruction)
{
    struct ptx_instruction *moved = &code->function->instructions.items[instruction];
    uint32_t value = moved->operands[0].value;
    repeat(code, moved, ptx_snapshot(code, value));
    moved->is_removed = true;
    code->values[value].is_moved = true;
    code->function->values.items[value].defined = code->point;
}

void ptx_set_register(struct ptx_code *code, uint32_t value, struct ptx_term source)
{
    const struct ptx_function *function = code->function;
    const struct ptx_register *reg = &function->registers.items[function->values.items[value].reg];
    ptx_emit(code, "mov.%s %.*s, %s;", ptx_bit_type(reg->bits), (int)reg->name.length,
             function->job->text + reg->name.start, source.text);
}
