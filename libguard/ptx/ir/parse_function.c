/* The statements of a function's body. */
#include "libguard/ptx/ir/function.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_MNEMONIC 255U

struct parser {
    struct ptx_function *function;
    struct ptx_module *module;
    struct ptx_lexer lexer;
    ptx_indices outer_scopes; /* for each scope, the one around it */
    uint32_t scope, depth;
    uint32_t call_depth; /* of the scope that has declared arguments for a call yet to come, or 0 */
    struct ptx_source_line source;
    uint32_t used_bytes, pragma_start;
};

static const struct ptx_opcode mark = {.mnemonic = "", .operation = OP_MARKER};

static struct ptx_instruction start_instruction(const struct parser *parser)
{
    const struct ptx_token *token = &parser->lexer.token;
    return (struct ptx_instruction){.opcode = &mark,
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
        /* The closing quote stops the conversion. */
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
        ptx_parse_operands(parser->function, lexer, &list);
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

/* mnemonic: word directive*, since blanks may come before its dots */
static const struct ptx_opcode *parse_mnemonic(struct parser *parser, struct ptx_span part)
{
    struct ptx_job *job = parser->module->job;
    char mnemonic[LONGEST_MNEMONIC];
    size_t length = 0;
    for (;; part = ptx_take(&parser->lexer).span) {
        if (length + part.length > sizeof mnemonic)
            ptx_fail(job, part.start, "this mnemonic is longer than %u characters", LONGEST_MNEMONIC);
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

/* statement: label ':' | ('@' term)? mnemonic operands ';' */
static void parse_statement(struct parser *parser)
{
    struct ptx_function *function = parser->function;
    struct ptx_lexer *lexer = &parser->lexer;
    struct ptx_instruction instruction = start_instruction(parser);
    if (ptx_accept(lexer, "@")) {
        instruction.guard = ptx_new(function->arena, struct ptx_operand, 1);
        *instruction.guard = ptx_parse_primary(function, lexer);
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
    ptx_parse_operands(function, lexer, &instruction);
    ptx_expect(lexer, ";");
    if (instruction.opcode->operation == OP_CALL)
        parser->call_depth = 0;
    const struct ptx_span *previous = &function->instructions.items[function->instructions.count - 1].text;
    if (parser->used_bytes && parser->pragma_start >= previous->start + previous->length) {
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
}
