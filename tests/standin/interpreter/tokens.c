#include "tests/standin/interpreter/parser.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define ALLOCATION_SIZE (64U << 10)
#define QUOTED_LENGTH 60

void fail(struct parser *parser, const char *problem)
{
    const struct token *token = &parser->token;
    (void)snprintf(parser->program->error, sizeof parser->program->error, "line %u: %s at '%.*s'", token->line, problem,
                   (int)cg_min(token->length, QUOTED_LENGTH), token->text);
    longjmp(parser->on_failure, 1);
}

void *parser_allocate(struct parser *parser, size_t size)
{
    size = cg_round_up(size, sizeof(uint64_t));
    if (!parser->spare || size > parser->spare_size) {
        parser->spare_size = cg_max(size, ALLOCATION_SIZE);
        parser->spare = new_bytes(parser->spare_size);
        MUST(cg_vector_push(&parser->program->allocations, parser->spare));
    }
    parser->spare_size -= size;
    parser->spare += size;
    return parser->spare - size;
}

static const char *skip_blanks(const char *at, uint32_t *line)
{
    for (;;) {
        const char *end = at + 1;
        if (at[0] == '/' && at[1] == '/')
            end = strchrnul(at, '\n');
        else if (at[0] == '/' && at[1] == '*' && strstr(at + 2, "*/"))
            end = strstr(at + 2, "*/") + 2;
        else if (!isspace((unsigned char)*at))
            return at;
        for (; at < end; at++)
            *line += *at == '\n';
    }
}

static bool in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter == '$';
}

static struct token scan(const char *at, uint32_t line)
{
    struct token token = {.text = skip_blanks(at, &line), .kind = TOKEN_MARK};
    const char *end = token.text + 1;
    char first = *token.text;
    if (first == '\0') {
        token.kind = TOKEN_END;
        end--;
    } else if (first == '"') {
        token.kind = TOKEN_STRING;
        end += strcspn(end, "\"\n");
        end += *end == '"';
    } else if (isdigit((unsigned char)first)) {
        token.kind = TOKEN_NUMBER;
        while (in_word(*end) || *end == '.')
            end++;
    } else if (in_word(first) || first == '%' || first == '.') {
        token.kind = first == '.' ? TOKEN_DOTTED : TOKEN_NAME;
        while (in_word(*end) || (end[0] == ':' && end[1] == ':'))
            end += *end == ':' ? 2 : 1;
    }
    token.length = (size_t)(end - token.text);
    token.line = line;
    return token;
}

struct token advance(struct parser *parser)
{
    struct token token = parser->token;
    if (token.kind == TOKEN_END)
        fail(parser, "unexpected end");
    parser->token = scan(token.text + token.length, token.line);
    return token;
}

bool is(const struct parser *parser, const char *text)
{
    const struct token *token = &parser->token;
    return *token->text == *text && strncmp(token->text, text, token->length) == 0 && text[token->length] == '\0';
}

bool accept(struct parser *parser, const char *text)
{
    bool found = is(parser, text);
    if (found)
        advance(parser);
    return found;
}

void expect(struct parser *parser, const char *text)
{
    if (!accept(parser, text))
        fail(parser, "syntax error");
}

uint64_t expect_integer(struct parser *parser)
{
    if (parser->token.kind != TOKEN_NUMBER)
        fail(parser, "a number is missing");
    return strtoull(advance(parser).text, NULL, 0);
}

void skip_line(struct parser *parser)
{
    uint32_t line = parser->token.line;
    while (parser->token.kind != TOKEN_END && parser->token.line == line)
        advance(parser);
}

void skip_past(struct parser *parser, const char *text)
{
    while (!accept(parser, text))
        advance(parser);
}

/* FNV-1a. Sixty-four bits are taken to identify a name. */
uint64_t name_key(const char *text, size_t length)
{
    uint64_t key = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++)
        key = (key ^ (unsigned char)text[i]) * 0x100000001b3;
    return key;
}
