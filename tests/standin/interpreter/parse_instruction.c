#include "tests/standin/interpreter/machine.h"
#include "tests/standin/interpreter/parser.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_LIST 256
#define WARP_SIZE_NAME "WARP_SZ"

bool accept_type(struct parser *parser, struct type *type)
{
    const char *word = parser->token.text + 1;
    if (accept(parser, ".pred")) {
        *type = (struct type){TYPE_UNSIGNED, 1};
        return true;
    }
    bool is_brain_float = strncmp(word, "bf16", 4) == 0;
    if (parser->token.kind != TOKEN_DOTTED ||
        !(is_brain_float || (strchr("busf", word[0]) && isdigit((unsigned char)word[1]))))
        return false;
    char *end = NULL;
    type->bits = (uint8_t)strtoul(word + 1 + is_brain_float, &end, 10);
    type->class = word[0] == 's' ? TYPE_SIGNED : word[0] == 'f' ? TYPE_FLOAT : TYPE_UNSIGNED;
    if (is_brain_float || isalpha((unsigned char)*end) || (type->class == TYPE_FLOAT && type->bits < 32))
        type->class = TYPE_UNSUPPORTED;
    if (*end == 'x')
        type->bits *= 2;
    advance(parser);
    return true;
}

bool accept_space(struct parser *parser, enum space *space)
{
    static const struct {
        const char *word;
        enum space space;
    } spaces[] = {{".global", SPACE_GLOBAL},      {".shared", SPACE_SHARED},     {".shared::cta", SPACE_SHARED},
                  {".local", SPACE_LOCAL},        {".const", SPACE_CONST},       {".param", SPACE_PARAM},
                  {".param::entry", SPACE_PARAM}, {".param::func", SPACE_PARAM}, {".shared::cluster", SPACE_SHARED}};
    for (size_t i = 0; i < CG_COUNT(spaces); i++) {
        if (accept(parser, spaces[i].word)) {
            *space = spaces[i].space;
            return true;
        }
    }
    return false;
}

static uint64_t parse_number(struct parser *parser, struct type type)
{
    bool negative = accept(parser, "-");
    if (parser->token.kind != TOKEN_NUMBER)
        fail(parser, "a number is missing");
    struct token token = advance(parser);
    int radix_mark = token.text[0] == '0' ? tolower((unsigned char)token.text[1]) : 0;
    if (radix_mark == 'f' || radix_mark == 'd') {
        struct type written = {TYPE_FLOAT, radix_mark == 'f' ? 32 : 64};
        uint64_t bits = strtoull(token.text + 2, NULL, 16) ^ (uint64_t)negative << (written.bits - 1);
        return type.class == TYPE_FLOAT && type.bits != written.bits ? float_bits(float_value(bits, written), type)
                                                                     : bits;
    }
    if (memchr(token.text, '.', token.length))
        return float_bits(strtod(token.text, NULL) * (negative ? -1 : 1), type);
    uint64_t value = radix_mark == 'b' ? strtoull(token.text + 2, NULL, 2) : strtoull(token.text, NULL, 0);
    return negative ? -value : value;
}

static struct operand parse_list(struct parser *parser, struct type type, const char *close)
{
    struct operand items[LONGEST_LIST];
    uint32_t count = 0;
    while (!accept(parser, close)) {
        if (count == LONGEST_LIST)
            fail(parser, "too long a list");
        items[count++] = parse_operand(parser, type);
        accept(parser, ",");
    }
    if (count == 1 && *close != ')')
        return items[0];
    size_t size = count * sizeof *items;
    return (struct operand){OPERAND_LIST, .index = count, .items = memcpy(parser_allocate(parser, size), items, size)};
}

static struct operand parse_name(struct parser *parser)
{
    if (parser->token.kind != TOKEN_NAME)
        fail(parser, "an operand is missing");
    struct token name = advance(parser);
    struct symbol *symbol = cg_map_get(&parser->names, name_key(name.text, name.length));
    if (symbol && symbol->kind == SYMBOL_REGISTER)
        return (struct operand){OPERAND_REGISTER, (uint8_t)symbol->bits, .index = (uint32_t)symbol->place};
    if (symbol && symbol->kind != SYMBOL_LABEL) {
        symbol->used = true;
        if (parser->function && (symbol->kind == SYMBOL_FUNCTION || symbol->space == SPACE_SHARED))
            MUST(cg_vector_push(&parser->function->references, symbol));
        return (struct operand){OPERAND_SYMBOL, .symbol = symbol};
    }
    int special = find_special_register(name.text, name.length);
    if (special >= 0) {
        uint32_t axis = parser->token.kind == TOKEN_DOTTED ? (uint32_t)(advance(parser).text[1] - 'x') : 0;
        return (struct operand){OPERAND_SPECIAL, .bits = (uint8_t)(axis % 3), .index = (uint32_t)special};
    }
    struct label_use use = {name, parser_allocate(parser, sizeof *symbol)};
    MUST(cg_vector_push(&parser->label_uses, use));
    return (struct operand){OPERAND_SYMBOL, .symbol = use.placeholder};
}

static struct operand parse_primary(struct parser *parser, struct type type)
{
    if (accept(parser, "{"))
        return parse_list(parser, type, "}");
    if (accept(parser, "("))
        return parse_list(parser, type, ")");
    if (accept(parser, "["))
        return parse_list(parser, (struct type){0}, "]");
    if (accept(parser, "_"))
        return (struct operand){.kind = OPERAND_SINK};
    if (accept(parser, WARP_SIZE_NAME))
        return (struct operand){OPERAND_NUMBER, .addend = WARP_SIZE};
    if (is(parser, "-") || parser->token.kind == TOKEN_NUMBER)
        return (struct operand){OPERAND_NUMBER, .addend = parse_number(parser, type)};
    if (!parser->function && accept(parser, "generic")) {
        expect(parser, "(");
        struct operand operand = parse_name(parser);
        expect(parser, ")");
        operand.generic = true;
        return operand;
    }
    return parse_name(parser);
}

/* operand = ["!"] primary {("+" | "-") number} ["|" primary] */
struct operand parse_operand(struct parser *parser, struct type type)
{
    bool negated = accept(parser, "!");
    struct operand operand = parse_primary(parser, type);
    operand.negated |= negated;
    while (accept(parser, "+") || is(parser, "-"))
        operand.addend += parse_number(parser, (struct type){0});
    if (!accept(parser, "|"))
        return operand;
    struct operand *pair = parser_allocate(parser, 2 * sizeof *pair);
    pair[0] = operand;
    pair[1] = parse_primary(parser, type);
    return (struct operand){OPERAND_LIST, .index = 2, .items = pair};
}

static void parse_modifier(struct parser *parser, struct instruction *instruction)
{
#define MODIFIER_WORD(word) "." #word,
    static const char *const words[] = {EACH_MODIFIER(MODIFIER_WORD)};
    enum space space = SPACE_GENERIC;
    if (accept_type(parser, &instruction->source_type)) {
        if (instruction->type.class == TYPE_NONE)
            instruction->type = instruction->source_type;
        if (instruction->source_type.class == TYPE_UNSUPPORTED)
            instruction->opcode = NULL;
    } else if (accept_space(parser, &space)) {
        instruction->space = (uint8_t)space;
    } else {
        for (size_t i = 0; i < CG_COUNT(words); i++)
            instruction->modifiers |= (uint64_t)is(parser, words[i]) << i;
        advance(parser);
    }
}

void parse_instruction(struct parser *parser, struct token name, const struct operand *guard)
{
    struct instruction instruction = {
        .opcode = cg_map_get(&parser->opcodes, name_key(name.text, name.length)), .guard = guard, .line = name.line};
    while (parser->token.kind == TOKEN_DOTTED)
        parse_modifier(parser, &instruction);
    struct operand operands[MAX_OPERANDS];
    while (!accept(parser, ";")) {
        if (instruction.operand_count == MAX_OPERANDS)
            fail(parser, "too many operands");
        if (instruction.operand_count > 0)
            expect(parser, ",");
        operands[instruction.operand_count++] = parse_operand(parser, instruction.source_type);
    }
    size_t size = instruction.operand_count * sizeof *operands;
    instruction.operands = memcpy(parser_allocate(parser, size), operands, size);
    MUST(cg_vector_push(&parser->function->code, instruction));
}
