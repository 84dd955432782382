/* Parses the statements of a function's body into instructions and operands, and resolves its branch targets. */
#include "libguard/ptx/ir/parse_function.h"
#include "libguard/ptx/ir/cfg.h"
#include "libguard/ptx/ir/declarations.h"
#include "libguard/ptx/ir/lines.h"
#include "libguard/ptx/ir/ssa.h"

#include <stdlib.h>
#include <string.h>

#define MAX_MNEMONIC_LENGTH 255U

struct parser {
    struct ptx_function *function;
    struct ptx_module *module;
    struct ptx_lexer lexer;
    ptx_indices outer_scopes; /* for each scope, the one around it */
    uint32_t scope, depth;
    uint32_t call_depth; /* the depth of the scope that has declared arguments for a coming call, or 0 */
    struct ptx_source_line source;
    uint32_t used_bytes, pragma_start;     /* from the latest used_bytes_mask pragma */
    PTX_LIST(struct ptx_operand) operands; /* of the instruction being parsed */
};

static const struct ptx_address_rule no_rules[PTX_MAX_ADDRESSES];
static const struct ptx_opcode marker = {.mnemonic = "", .operation = OP_MARKER, .addresses = no_rules};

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
    } else {
        function->has_scoped_shared |= ptx_symbol(function, id)->space == SPACE_SHARED;
    }
}

static bool at_end_of_operand(const struct ptx_lexer *lexer)
{
    return lexer->token.kind == TOKEN_PUNCTUATION && strchr(",;|]})", lexer->job->text[lexer->token.span.start]);
}

/* Skips the rest of a constant expression, or of any other operand that the analysis has no use for. */
static void skip_expression(struct ptx_lexer *lexer)
{
    for (uint32_t depth = 0; !ptx_at(lexer, ";") && (depth || !at_end_of_operand(lexer)); ptx_take(lexer))
        depth += (uint32_t)(ptx_at(lexer, "(") + ptx_at(lexer, "[") - ptx_at(lexer, ")") - ptx_at(lexer, "]"));
}

static struct ptx_operand parse_primary(struct ptx_function *function, struct ptx_lexer *lexer)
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

/* sum: primary (('+' | '-' | '+' '-') integer)* */
static struct ptx_operand parse_sum(struct ptx_function *function, struct ptx_lexer *lexer)
{
    struct ptx_operand operand = parse_primary(function, lexer);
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

/* operands: operand (',' operand)*     An operand is sum ('|' sum)?, or operands in [], {} or (). */
static void parse_operands(struct parser *parser, struct ptx_instruction *instruction)
{
    struct ptx_function *function = parser->function;
    struct ptx_lexer *lexer = &parser->lexer;
    __typeof__(parser->operands) *operands = &parser->operands;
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

static struct ptx_instruction start_instruction(const struct parser *parser)
{
    const struct ptx_token *token = &parser->lexer.token;
    return (struct ptx_instruction){.opcode = &marker,
                                    .text.start = token->span.start,
                                    .line = token->line,
                                    .scope = parser->scope,
                                    .source = parser->source,
                                    .in_call_sequence = parser->call_depth != 0};
}

static void finish_instruction(struct parser *parser, struct ptx_instruction instruction)
{
    instruction.text.length = parser->lexer.taken_end - instruction.text.start;
    ptx_push(parser->function->arena, &parser->function->instructions, instruction);
}

static void parse_brace(struct parser *parser)
{
    struct ptx_instruction brace = start_instruction(parser);
    if (ptx_accept(&parser->lexer, "{")) {
        parser->scope = ptx_push(parser->function->arena, &parser->outer_scopes, parser->scope);
        parser->depth++;
    } else {
        ptx_expect(&parser->lexer, "}");
        if (parser->depth > 1)
            ptx_leave_scope(parser->module, parser->depth);
        if (parser->call_depth == parser->depth--)
            parser->call_depth = 0;
        parser->scope = parser->outer_scopes.items[parser->scope];
    }
    finish_instruction(parser, brace);
}

/* pragma: string (',' string)* ';' */
static void parse_pragma(struct parser *parser)
{
    static const char prefix[] = "\"used_bytes_mask ";
    uint32_t start = ptx_take(&parser->lexer).span.start;
    struct ptx_span string = parser->lexer.token.span;
    if (ptx_span_starts_with(parser->module->job, string, prefix)) {
        /* The input need not end in NUL, but the string's closing quote stops strtoul(). */
        parser->used_bytes = (uint32_t)strtoul(parser->module->job->text + string.start + strlen(prefix), NULL, 0);
        parser->pragma_start = start;
    }
    ptx_skip_past(&parser->lexer, ";");
}

static void parse_variable(struct parser *parser)
{
    /* Checks may be placed anywhere, so they can name only what is declared before the first instruction. */
    struct ptx_declaration defaults = {.depth = parser->depth,
                                       .is_always_in_scope = parser->function->instructions.count == 1};
    if (ptx_at(&parser->lexer, ".param")) {
        defaults.is_always_in_scope = false;
        if (!parser->call_depth && parser->depth > 1)
            parser->call_depth = parser->depth;
    }
    ptx_parse_declaration(parser->module, &parser->lexer, defaults, false);
    ptx_expect(&parser->lexer, ";");
}

static void parse_directive(struct parser *parser)
{
    struct ptx_lexer *lexer = &parser->lexer;
    if (ptx_accept(lexer, ".loc")) {
        ptx_parse_location(parser->module, lexer, &parser->source);
    } else if (ptx_at(lexer, ".pragma")) {
        parse_pragma(parser);
    } else if (ptx_at(lexer, ".branchtargets")) {
        struct ptx_instruction list = start_instruction(parser);
        ptx_take(lexer);
        parse_operands(parser, &list);
        ptx_expect(lexer, ";");
        list.is_target_list = true;
        finish_instruction(parser, list);
    } else if (ptx_at(lexer, ".callprototype") || ptx_at(lexer, ".calltargets")) {
        ptx_skip_past(lexer, ";");
    } else if (ptx_at_declaration(lexer) || ptx_accept(lexer, ".extern")) {
        parse_variable(parser);
    } else {
        ptx_fail(lexer->job, lexer->token.span.start, "this directive is not known inside a function");
    }
}

/* mnemonic: word directive*     Blanks may come before a mnemonic's dots, which splits it into tokens. */
static const struct ptx_opcode *parse_mnemonic(struct parser *parser, struct ptx_span part)
{
    struct ptx_job *job = parser->module->job;
    char mnemonic[MAX_MNEMONIC_LENGTH];
    size_t length = 0;
    for (;; part = ptx_take(&parser->lexer).span) {
        if (length + part.length > sizeof mnemonic)
            ptx_fail(job, part.start, "this mnemonic is longer than %u characters", MAX_MNEMONIC_LENGTH);
        memcpy(mnemonic + length, job->text + part.start, part.length);
        length += part.length;
        if (parser->lexer.token.kind != TOKEN_DIRECTIVE)
            break;
    }
    uint32_t id = ptx_intern(parser->module, mnemonic, length);
    struct ptx_name *name = &parser->module->names.items[id];
    if (!name->opcode) {
        struct ptx_opcode *opcode = ptx_new(&job->module_arena, struct ptx_opcode, 1);
        *opcode = ptx_decode_opcode(name->text);
        name->opcode = opcode;
    }
    return name->opcode;
}

static uint64_t label_key(uint32_t scope, uint32_t name)
{
    return (uint64_t)scope << 32 | name;
}

/* statement: label ':' | ('@' primary)? mnemonic operands ';' */
static void parse_statement(struct parser *parser)
{
    struct ptx_function *function = parser->function;
    struct ptx_lexer *lexer = &parser->lexer;
    struct ptx_instruction instruction = start_instruction(parser);
    if (ptx_accept(lexer, "@")) {
        instruction.guard = ptx_new(function->arena, struct ptx_operand, 1);
        *instruction.guard = parse_primary(function, lexer);
        if (instruction.guard->kind != OPERAND_REGISTER || function->registers.items[instruction.guard->id].bits != 1)
            ptx_fail(function->job, instruction.text.start, "expected a predicate register after '@'");
    }
    struct ptx_span word = ptx_expect_kind(lexer, TOKEN_WORD, "an instruction").span;
    if (!instruction.guard && ptx_accept(lexer, ":")) {
        uint64_t key = label_key(parser->scope, ptx_intern_span(parser->module, word));
        ptx_map_put(function->job, &function->job->labels, key, function->instructions.count);
        return;
    }
    instruction.opcode = parse_mnemonic(parser, word);
    parse_operands(parser, &instruction);
    ptx_expect(lexer, ";");
    if (instruction.opcode->operation == OP_CALL)
        parser->call_depth = 0;
    const struct ptx_span *previous = &function->instructions.items[function->instructions.count - 1].text;
    if (parser->pragma_start >= previous->start + previous->length) {
        instruction.is_widened = true;
        instruction.used_bytes = parser->used_bytes;
        instruction.text.start = parser->pragma_start;
    }
    finish_instruction(parser, instruction);
}

/* Turns the name in `operand` into the index of the instruction that it labels. */
static struct ptx_instruction *resolve_label(struct parser *parser, const struct ptx_instruction *user,
                                             struct ptx_operand *operand)
{
    struct ptx_job *job = parser->function->job;
    uint32_t name = operand && operand->kind == OPERAND_NAME ? operand->id : PTX_NONE;
    for (uint32_t scope = user->scope; name != PTX_NONE && scope != PTX_NONE; ptx_spend(job, 1)) {
        operand->id = ptx_map_get(&job->labels, label_key(scope, name));
        if (operand->id != PTX_NONE)
            return &parser->function->instructions.items[operand->id];
        scope = parser->outer_scopes.items[scope];
    }
    ptx_fail(job, user->text.start, "this branch has no known target");
}

static void resolve_branches(struct parser *parser)
{
    struct ptx_function *function = parser->function;
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        struct ptx_instruction *instruction = &function->instructions.items[i];
        struct ptx_operand *last =
            instruction->operand_count ? &instruction->operands[instruction->operand_count - 1] : NULL;
        if (instruction->opcode->operation == OP_BRANCH)
            resolve_label(parser, instruction, last)->is_branch_target = true;
        if (instruction->opcode->operation == OP_INDEXED_BRANCH &&
            !resolve_label(parser, instruction, last)->is_target_list)
            ptx_fail(function->job, instruction->text.start, "expected a list of branch targets");
        for (uint32_t k = 0; instruction->is_target_list && k < instruction->operand_count; k++)
            resolve_label(parser, instruction, &instruction->operands[k])->is_branch_target = true;
    }
}

void ptx_parse_function(struct ptx_function *function, struct ptx_module *module,
                        const struct ptx_definition *definition)
{
    struct ptx_job *job = module->job;
    *function =
        (struct ptx_function){.module = module, .job = job, .arena = &job->function_arena, .definition = definition};
    struct parser parser = {.function = function, .module = module, .scope = PTX_NONE};
    struct ptx_lexer *lexer = &parser.lexer;
    ptx_lexer_start(lexer, job, definition->start, definition->line);
    ptx_parse_signature(module, lexer, &(struct ptx_definition){0});
    function->first_parameter = module->declarations.count - definition->parameter_count;
    do {
        if (ptx_at(lexer, "{") || ptx_at(lexer, "}"))
            parse_brace(&parser);
        else if (lexer->token.kind == TOKEN_DIRECTIVE)
            parse_directive(&parser);
        else if (!ptx_accept(lexer, ";"))
            parse_statement(&parser);
    } while (parser.depth && lexer->taken_end < definition->end);
    if (parser.depth || lexer->taken_end != definition->end)
        ptx_fail(job, definition->body, "the braces in this body don't match");
    resolve_branches(&parser);
    ptx_build_cfg(function);
    ptx_build_ssa(function);
}
