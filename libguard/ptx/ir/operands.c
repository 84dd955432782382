/* The operands of an instruction. */
#include "libguard/ptx/ir/function.h"

#include <string.h>

static bool is_constant_special(const struct ptx_job *job, struct ptx_span word)
{
    static const char *const prefixes[] = {
        "%tid.",     "%ntid.",      "%ctaid.",     "%nctaid.", "%laneid", "%lanemask_", "%dynamic_smem_size",
        "%cluster_", "%clusterid.", "%nclusterid."};
    for (size_t i = 0; i < CG_COUNT(prefixes); i++)
        if (ptx_span_starts_with(job, word, prefixes[i]))
            return true;
    return false;
}

static uint32_t register_for(struct ptx_function *function, uint32_t declaration, uint32_t number, struct ptx_span name)
{
    struct cg_map *known = &function->job->numbered_registers;
    const struct ptx_declaration *declared = ptx_symbol(function, declaration);
    uint64_t key = (uint64_t)declared->serial << 32 | number;
    uint32_t id = ptx_map_get(known, key);
    if (id == PTX_NONE) {
        id = ptx_push(function->arena, &function->registers, (struct ptx_register){name, declared->type.bits});
        ptx_map_put(function->job, known, key, id);
    }
    return id;
}

static bool is_plain_register(const struct ptx_declaration *declaration)
{
    unsigned bits = declaration->type.bits;
    return declaration->depth && !declaration->is_array && (bits == 1 || bits == 16 || bits == 32 || bits == 64);
}

static void resolve_word(struct ptx_function *function, struct ptx_operand *operand)
{
    const char *text = function->job->text + operand->text.start, *dot = memchr(text, '.', operand->text.length);
    struct ptx_span name = {operand->text.start, dot ? (uint32_t)(dot - text) : operand->text.length};
    uint32_t number, id = ptx_resolve(function->module, text, name.length, &number);
    if (id == PTX_NONE) {
        if (is_constant_special(function->job, operand->text)) {
            operand->kind = OPERAND_SPECIAL;
        } else {
            operand->kind = OPERAND_NAME;
            operand->id = ptx_intern_span(function->module, operand->text);
        }
    } else if (ptx_symbol(function, id)->is_register) {
        if (is_plain_register(ptx_symbol(function, id))) {
            operand->kind = OPERAND_REGISTER;
            operand->id = register_for(function, id, number, name);
            operand->text = name;
        }
    } else if (ptx_symbol(function, id)->is_always_in_scope && !dot) {
        operand->kind = OPERAND_SYMBOL;
        operand->id = id;
    } else if (ptx_symbol(function, id)->space == SPACE_PARAM) {
        operand->kind = OPERAND_ARGUMENT;
        operand->id = ptx_symbol(function, id)->serial;
    }
}

static bool at_end_of_operand(const struct ptx_lexer *lexer)
{
    return lexer->token.kind == TOKEN_PUNCTUATION && strchr(",;|]})", lexer->job->text[lexer->token.span.start]);
}

/* Takes the rest of a constant expression, or of anything else that we have no use for. */
static void skip_expression(struct ptx_lexer *lexer)
{
    for (uint32_t depth = 0; !ptx_at(lexer, ";") && (depth || !at_end_of_operand(lexer)); ptx_take(lexer))
        depth += (uint32_t)(ptx_at(lexer, "(") + ptx_at(lexer, "[") - ptx_at(lexer, ")") - ptx_at(lexer, "]"));
}

struct ptx_operand ptx_parse_primary(struct ptx_function *function, struct ptx_lexer *lexer)
{
    struct ptx_operand operand = {.is_negated = ptx_accept(lexer, "!"), .text.start = lexer->token.span.start};
    bool negative = ptx_accept(lexer, "-");
    enum ptx_token_kind kind = lexer->token.kind;
    if (kind != TOKEN_INTEGER && kind != TOKEN_FLOAT && (kind != TOKEN_WORD || negative))
        return operand;
    uint64_t integer = ptx_take(lexer).integer;
    operand.text.length = lexer->taken_end - operand.text.start;
    if (kind == TOKEN_WORD) {
        resolve_word(function, &operand);
    } else if (!operand.is_negated) {
        operand.kind = kind == TOKEN_INTEGER ? OPERAND_INTEGER : OPERAND_FLOAT;
        operand.integer = (int64_t)(negative ? -integer : integer);
    }
    return operand;
}

/* sum: term (('+' | '-' | '+' '-') integer)* */
static struct ptx_operand parse_sum(struct ptx_function *function, struct ptx_lexer *lexer)
{
    struct ptx_operand operand = ptx_parse_primary(function, lexer);
    while (ptx_at(lexer, "+") || ptx_at(lexer, "-")) {
        ptx_accept(lexer, "+");
        bool negative = ptx_accept(lexer, "-");
        if (lexer->token.kind != TOKEN_INTEGER)
            break;
        uint64_t integer = ptx_take(lexer).integer;
        operand.integer = (int64_t)((uint64_t)operand.integer + (negative ? -integer : integer));
    }
    if (!at_end_of_operand(lexer)) {
        skip_expression(lexer);
        operand.kind = OPERAND_OTHER;
    }
    return operand;
}

static bool has_result(const struct ptx_instruction *instruction, const struct ptx_lexer *lexer)
{
    enum ptx_operation operation = instruction->opcode->operation;
    if (operation == OP_CALL)
        return ptx_at(lexer, "(");
    return !ptx_at(lexer, "[") && operation != OP_EFFECT_ONLY && (operation < OP_MARKER || operation > OP_EXIT);
}

static bool is_repeatable(const struct ptx_operand *operand)
{
    bool has_offset = operand->kind == OPERAND_REGISTER && operand->integer && !operand->is_address;
    return operand->kind != OPERAND_OTHER && operand->kind != OPERAND_NAME && operand->kind != OPERAND_ARGUMENT &&
           !has_offset;
}

/* operands: operand (',' operand)*     operand: sum ('|' sum)? | '[' operands ']' | '{' operands '}' | '(' operands ')'
 */
void ptx_parse_operands(struct ptx_function *function, struct ptx_lexer *lexer, struct ptx_instruction *instruction)
{
    __typeof__(function->pending_operands) *operands = &function->pending_operands;
    bool first_is_result = has_result(instruction, lexer), is_simple = first_is_result, starts_address = false;
    uint32_t slot = 0, depth = 0;
    for (operands->count = 0; !ptx_at(lexer, ";");) {
        if (ptx_at(lexer, "[") || ptx_at(lexer, "{") || ptx_at(lexer, "(")) {
            starts_address = ptx_at(lexer, "[");
            is_simple &= !ptx_at(lexer, "(");
            depth++;
            ptx_take(lexer);
        } else if (at_end_of_operand(lexer)) {
            bool closes = !ptx_at(lexer, ",") && !ptx_at(lexer, "|");
            if (closes && !depth--)
                ptx_fail(function->job, lexer->token.span.start, "this bracket closes nothing");
            slot += !depth && ptx_at(lexer, ",");
            ptx_take(lexer);
        } else {
            struct ptx_operand operand = parse_sum(function, lexer);
            operand.slot = (uint8_t)cg_min(slot, UINT8_MAX);
            operand.is_address = starts_address;
            operand.is_result = first_is_result && slot == 0;
            is_simple &= slot == operands->count && is_repeatable(&operand);
            starts_address = false;
            ptx_push(function->arena, operands, operand);
        }
    }
    instruction->operand_count = operands->count;
    instruction->operands = ptx_new(function->arena, struct ptx_operand, operands->count);
    if (operands->count)
        memcpy(instruction->operands, operands->items, operands->count * sizeof *operands->items);
    instruction->is_simple = is_simple && operands->count >= 2 && operands->items[0].kind == OPERAND_REGISTER;
}

const struct ptx_operand *ptx_operand_in(const struct ptx_instruction *instruction, unsigned slot)
{
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].slot == slot)
            return &instruction->operands[i];
    return NULL;
}

bool ptx_has_address(const struct ptx_instruction *instruction)
{
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].is_address)
            return true;
    return false;
}
