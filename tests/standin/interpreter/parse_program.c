/* Declarations, scopes and linking. */
#include "tests/standin/interpreter/machine.h"
#include "tests/standin/interpreter/parser.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_REGISTER_NAME 256

struct linkage {
    bool exported, external, weak;
};

struct declaration {
    struct linkage linkage;
    bool is_register, is_kernel_parameter;
    enum space space;
    struct type type;
    uint64_t alignment, element_size;
};

struct scope {
    size_t bindings, label_uses;
};

static struct scope open_scope(const struct parser *parser)
{
    return (struct scope){parser->bindings.count, parser->label_uses.count};
}

static void bind(struct parser *parser, uint64_t key, struct symbol *symbol)
{
    MUST(cg_vector_push(&parser->bindings, (struct binding){key, cg_map_get(&parser->names, key)}));
    MUST(cg_map_put(&parser->names, key, symbol));
}

static void close_scope(struct parser *parser, struct scope scope)
{
    size_t open = scope.label_uses;
    for (size_t i = open; i < parser->label_uses.count; i++) {
        struct label_use use = parser->label_uses.items[i];
        const struct symbol *label = cg_map_get(&parser->names, name_key(use.name.text, use.name.length));
        if (label && label->kind == SYMBOL_LABEL)
            *use.placeholder = *label;
        else
            parser->label_uses.items[open++] = use;
    }
    parser->label_uses.count = open;
    while (parser->bindings.count > scope.bindings) {
        struct binding binding = parser->bindings.items[--parser->bindings.count];
        if (binding.shadowed)
            MUST(cg_map_put(&parser->names, binding.key, binding.shadowed));
        else
            cg_map_remove(&parser->names, binding.key);
    }
}

static struct symbol *declare(struct parser *parser, struct token name, enum symbol_kind kind)
{
    struct symbol *symbol = parser_allocate(parser, sizeof *symbol);
    symbol->kind = kind;
    bind(parser, name_key(name.text, name.length), symbol);
    return symbol;
}

/* Finds the symbol if this unit, or for an exported name any unit, has declared it before. */
static struct symbol *declare_outside(struct parser *parser, struct token name, enum symbol_kind kind,
                                      struct linkage linkage)
{
    uint64_t key = name_key(name.text, name.length);
    struct symbol *symbol = cg_map_get(&parser->names, key);
    if (!symbol && linkage.exported && (symbol = cg_map_get(&parser->exports, key)))
        bind(parser, key, symbol);
    if (symbol)
        return symbol;
    symbol = declare(parser, name, kind);
    symbol->name = memcpy(parser_allocate(parser, name.length + 1), name.text, name.length);
    MUST(cg_vector_push(&parser->program->symbols, symbol));
    if (linkage.exported)
        MUST(cg_map_put(&parser->exports, key, symbol));
    return symbol;
}

static void define(struct parser *parser, struct symbol *symbol, struct linkage linkage)
{
    if (symbol->defined && !symbol->weak && !linkage.weak)
        fail(parser, "defined twice");
    symbol->defined = true;
    symbol->weak = linkage.weak;
}

static struct token expect_name(struct parser *parser)
{
    if (parser->token.kind != TOKEN_NAME)
        fail(parser, "a name is missing");
    return advance(parser);
}

static struct linkage parse_linkage(struct parser *parser)
{
    struct linkage linkage = {
        .external = accept(parser, ".extern"),
    };
    linkage.weak = accept(parser, ".weak") || accept(parser, ".common");
    linkage.exported = accept(parser, ".visible") || linkage.external || linkage.weak;
    return linkage;
}

static struct declaration parse_declaration_head(struct parser *parser, struct linkage linkage)
{
    struct declaration head = {.linkage = linkage, .is_register = accept(parser, ".reg")};
    uint64_t lanes = 1;
    if (!head.is_register && !accept_space(parser, &head.space))
        fail(parser, "unknown directive");
    while (parser->token.kind == TOKEN_DOTTED) {
        if (accept(parser, ".ptr")) {
            while (parser->token.kind != TOKEN_NAME)
                advance(parser);
        } else if (accept(parser, ".align")) {
            head.alignment = expect_integer(parser);
        } else if (accept(parser, ".attribute")) {
            skip_past(parser, ")");
        } else if (is(parser, ".v2") || is(parser, ".v4")) {
            lanes = (uint64_t)(advance(parser).text[2] - '0');
        } else if (!accept_type(parser, &head.type)) {
            fail(parser, "unknown type");
        }
    }
    head.element_size = lanes * cg_max(head.type.bits / 8, 1);
    head.alignment = cg_max(head.alignment, head.element_size);
    return head;
}

static struct symbol *declare_register(struct parser *parser, struct token name, struct type type)
{
    struct symbol *symbol = declare(parser, name, SYMBOL_REGISTER);
    symbol->bits = type.bits;
    symbol->size = type.bits / 8;
    symbol->place = parser->function->register_count;
    parser->function->register_count += type.bits > 64 ? 2 : 1;
    return symbol;
}

static void declare_register_range(struct parser *parser, struct token stem, struct type type)
{
    uint64_t count = expect_integer(parser);
    expect(parser, ">");
    if (stem.length > LONGEST_REGISTER_NAME / 2)
        fail(parser, "too long a name");
    for (uint32_t i = 0; i < count; i++) {
        char text[LONGEST_REGISTER_NAME];
        int length = snprintf(text, sizeof text, "%.*s%u", (int)stem.length, stem.text, i);
        declare_register(parser, (struct token){.text = text, .length = (size_t)length}, type);
    }
}

/* initialiser = "{" initialiser {"," initialiser} "}" | operand | mask "(" operand ")" */
static void parse_initialiser(struct parser *parser, const struct symbol *variable, struct type type, uint64_t *offset)
{
    if (accept(parser, "{")) {
        do
            parse_initialiser(parser, variable, type, offset);
        while (accept(parser, ","));
        expect(parser, "}");
        return;
    }
    struct initial_value initial = {variable, *offset, type.bits / 8U, 0, parse_operand(parser, type)};
    if (accept(parser, "(")) {
        initial.shift = initial.value.addend ? (unsigned)__builtin_ctzll(initial.value.addend) : 0;
        initial.value = parse_operand(parser, type);
        expect(parser, ")");
    }
    MUST(cg_vector_push(&parser->program->initial_values, initial));
    *offset += initial.size;
}

static uint64_t take_room(uint64_t used, struct symbol *variable)
{
    variable->place = cg_round_up(used, variable->alignment);
    return variable->place + variable->size;
}

static void place_variable(struct parser *parser, struct symbol *variable)
{
    struct program *program = parser->program;
    struct function *function = parser->function;
    if (variable->space == SPACE_GLOBAL)
        program->global_size = take_room(program->global_size, variable);
    else if (variable->space == SPACE_CONST)
        program->constant_size = take_room(program->constant_size, variable);
    else if (variable->space == SPACE_SHARED)
        variable->place = program->shared_count++;
    else if (!function)
        fail(parser, "outside a function");
    else if (variable->space == SPACE_PARAM)
        function->argument_size = (uint32_t)take_room(function->argument_size, variable);
    else
        function->frame_size = (uint32_t)take_room(function->frame_size, variable);
    if (program->constant_size > CONSTANT_BANK_SIZE)
        fail(parser, "too much constant memory");
}

/* declarator = name ("<" count ">" | {"[" [count] "]"} ["=" initialiser]). NULL for a range of registers. */
static struct symbol *parse_declarator(struct parser *parser, const struct declaration *head)
{
    struct token name = expect_name(parser);
    if (head->is_register && !parser->function)
        fail(parser, "outside a function");
    if (head->is_register && accept(parser, "<")) {
        declare_register_range(parser, name, head->type);
        return NULL;
    }
    if (head->is_register)
        return declare_register(parser, name, head->type);
    struct symbol *variable = parser->function ? declare(parser, name, SYMBOL_VARIABLE)
                                               : declare_outside(parser, name, SYMBOL_VARIABLE, head->linkage);
    uint64_t size = head->element_size;
    for (; accept(parser, "["); expect(parser, "]"))
        size *= is(parser, "]") ? 0 : expect_integer(parser);
    variable->space = head->space == SPACE_PARAM && !head->is_kernel_parameter ? SPACE_LOCAL : head->space;
    if (head->linkage.external && (head->space != SPACE_SHARED || variable->defined))
        return variable;
    uint64_t initialised = 0;
    if (accept(parser, "="))
        parse_initialiser(parser, variable, head->type, &initialised);
    define(parser, variable, head->linkage);
    variable->size = cg_max(size, initialised);
    variable->alignment = head->alignment;
    place_variable(parser, variable);
    return variable;
}

static void parse_declaration(struct parser *parser, struct linkage linkage)
{
    struct declaration head = parse_declaration_head(parser, linkage);
    do
        parse_declarator(parser, &head);
    while (accept(parser, ","));
    expect(parser, ";");
}

static bool skip_directive(struct parser *parser)
{
    if (is(parser, ".loc") || is(parser, ".file") || is(parser, ".version") || is(parser, ".target") ||
        is(parser, ".address_size"))
        skip_line(parser);
    else if (is(parser, ".pragma") || is(parser, ".callprototype") || is(parser, ".calltargets"))
        skip_past(parser, ";");
    else if (is(parser, ".section"))
        skip_past(parser, "}");
    else
        return false;
    return true;
}

static void parse_block(struct parser *parser);

static void parse_statement(struct parser *parser)
{
    if (skip_directive(parser) || accept(parser, ";"))
        return;
    if (is(parser, "{")) {
        parse_block(parser);
    } else if (is(parser, ".branchtargets")) {
        /* Kept as an instruction that does nothing, where brx finds it by its label. */
        parse_instruction(parser, advance(parser), NULL);
    } else if (parser->token.kind == TOKEN_DOTTED) {
        parse_declaration(parser, parse_linkage(parser));
    } else if (accept(parser, "@")) {
        struct operand *guard = parser_allocate(parser, sizeof *guard);
        *guard = parse_operand(parser, (struct type){0});
        parse_instruction(parser, expect_name(parser), guard);
    } else {
        struct token name = expect_name(parser);
        if (accept(parser, ":"))
            declare(parser, name, SYMBOL_LABEL)->place = parser->function->code.count;
        else
            parse_instruction(parser, name, NULL);
    }
}

static void parse_block(struct parser *parser)
{
    struct scope scope = open_scope(parser);
    expect(parser, "{");
    while (!accept(parser, "}"))
        parse_statement(parser);
    close_scope(parser, scope);
}

static void parse_parameters(struct parser *parser, bool are_results)
{
    struct function *function = parser->function;
    if (!accept(parser, "("))
        return;
    while (!accept(parser, ")")) {
        struct declaration head = parse_declaration_head(parser, (struct linkage){0});
        head.is_kernel_parameter = function->is_kernel;
        MUST(cg_vector_push(are_results ? &function->results : &function->parameters, parse_declarator(parser, &head)));
        accept(parser, ",");
    }
}

static void parse_tuning(struct parser *parser, struct function *function)
{
    while (parser->token.kind == TOKEN_DOTTED) {
        if (skip_directive(parser))
            continue;
        bool limits_threads = is(parser, ".maxntid") || is(parser, ".reqntid");
        bool limits_registers = is(parser, ".maxnreg");
        unsigned product = 1;
        for (advance(parser); parser->token.kind == TOKEN_NUMBER; accept(parser, ","))
            product *= (unsigned)expect_integer(parser);
        if (limits_threads)
            function->most_threads = product;
        if (limits_registers)
            function->most_registers = product;
    }
}

/* function = (".entry" | ".func" [parameters]) name [parameters] tuning (";" | block) */
static void parse_function(struct parser *parser, struct linkage linkage)
{
    struct function *function = parser_allocate(parser, sizeof *function);
    MUST(cg_vector_push(&parser->program->functions, function));
    function->is_kernel = is(parser, ".entry");
    advance(parser);
    /* The name belongs to the outer scope, and the results before it to the inner one. */
    struct token results = parser->token;
    if (is(parser, "("))
        skip_past(parser, ")");
    function->symbol = declare_outside(parser, expect_name(parser), SYMBOL_FUNCTION, linkage);
    parser->token = results;
    parser->function = function;
    struct scope scope = open_scope(parser);
    parse_parameters(parser, true);
    advance(parser);
    parse_parameters(parser, false);
    parse_tuning(parser, function);
    if (is(parser, "{")) {
        define(parser, function->symbol, linkage);
        function->symbol->function = function;
        parse_block(parser);
    }
    close_scope(parser, scope);
    parser->function = NULL;
}

static void parse_unit(struct parser *parser, const char *text)
{
    struct scope scope = open_scope(parser);
    parser->token = (struct token){TOKEN_MARK, text, 0, 1};
    advance(parser);
    if (!is(parser, ".version"))
        fail(parser, ".version is missing");
    while (parser->token.kind != TOKEN_END) {
        if (skip_directive(parser) || accept(parser, ";"))
            continue;
        struct linkage linkage = parse_linkage(parser);
        if (is(parser, ".entry") || is(parser, ".func"))
            parse_function(parser, linkage);
        else
            parse_declaration(parser, linkage);
        CG_VECTOR_EACH (use, &parser->label_uses) {
            parser->token = use->name;
            fail(parser, "not declared");
        }
    }
    close_scope(parser, scope);
}

static void parse_units(struct parser *parser, const char *units, size_t size)
{
    if (setjmp(parser->on_failure))
        return;
    for (size_t at = 0; at < size; at += strlen(units + at) + 1)
        parse_unit(parser, units + at);
    CG_VECTOR_EACH (item, &parser->program->symbols) {
        const struct symbol *symbol = *item;
        if (symbol->used && !symbol->defined && !is_system_call(symbol->name)) {
            parser->token = (struct token){.text = symbol->name, .length = strlen(symbol->name)};
            fail(parser, "not defined");
        }
    }
}

static void add_opcodes(struct parser *parser, const struct opcode *opcodes)
{
    for (const struct opcode *opcode = opcodes; opcode->name; opcode++)
        MUST(cg_map_put(&parser->opcodes, name_key(opcode->name, strlen(opcode->name)), (void *)opcode));
}

struct program *program_parse(const char *units, size_t size)
{
    struct parser parser = {.program = new_bytes(sizeof *parser.program)};
    add_opcodes(&parser, arithmetic_opcodes);
    add_opcodes(&parser, memory_opcodes);
    add_opcodes(&parser, control_opcodes);
    add_opcodes(&parser, collective_opcodes);
    parse_units(&parser, units, size);
    cg_map_free(&parser.names);
    cg_map_free(&parser.exports);
    cg_map_free(&parser.opcodes);
    cg_vector_free(&parser.bindings);
    cg_vector_free(&parser.label_uses);
    return parser.program;
}

void program_free(struct program *program)
{
    CG_VECTOR_EACH (function, &program->functions) {
        cg_vector_free(&(*function)->parameters);
        cg_vector_free(&(*function)->results);
        cg_vector_free(&(*function)->references);
        cg_vector_free(&(*function)->code);
    }
    CG_VECTOR_EACH (allocation, &program->allocations)
        free(*allocation);
    cg_vector_free(&program->functions);
    cg_vector_free(&program->symbols);
    cg_vector_free(&program->initial_values);
    cg_vector_free(&program->allocations);
    free(program);
}

const struct symbol *program_find(const struct program *program, const char *name)
{
    for (size_t i = 0; i < program->symbols.count; i++)
        if (program->symbols.items[i]->defined && strcmp(program->symbols.items[i]->name, name) == 0)
            return program->symbols.items[i];
    return NULL;
}
