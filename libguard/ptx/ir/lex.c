/* The PTX lexer. Comments above scanning and parsing functions, here and elsewhere, give the grammar they accept. */
#include "libguard/ptx/ir/lex.h"

#include <string.h>

/* <ctype.h> isn't used, because its answers depend on the locale of the program that we are loaded into. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_character(char c)
{
    return is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '$';
}

static char peek(const struct ptx_lexer *lexer, uint32_t ahead)
{
    return (char)(lexer->offset + ahead < lexer->job->length ? lexer->job->text[lexer->offset + ahead] : '\0');
}

static void skip_block_comment(struct ptx_lexer *lexer)
{
    uint32_t start = lexer->offset;
    for (lexer->offset += 2; peek(lexer, 0) != '*' || peek(lexer, 1) != '/'; lexer->offset++) {
        if (!peek(lexer, 0))
            ptx_fail(lexer->job, start, "this comment never ends");
        lexer->line += peek(lexer, 0) == '\n';
    }
    lexer->offset += 2;
}

static void skip_blanks(struct ptx_lexer *lexer)
{
    for (char c; (c = peek(lexer, 0));) {
        if (c == '#' || (c == '/' && peek(lexer, 1) == '/')) {
            while (peek(lexer, 0) && peek(lexer, 0) != '\n')
                lexer->offset++;
        } else if (c == '/' && peek(lexer, 1) == '*') {
            skip_block_comment(lexer);
        } else if (c == ' ' || (c >= '\t' && c <= '\r')) {
            lexer->line += c == '\n';
            lexer->offset++;
        } else {
            return;
        }
    }
}

static void scan_word(struct ptx_lexer *lexer, bool with_dots)
{
    for (lexer->offset++;; lexer->offset++) {
        char c = peek(lexer, 0);
        if (c == ':' && peek(lexer, 1) == ':')
            lexer->offset++;
        else if (!is_name_character(c) && !(with_dots && c == '.'))
            return;
    }
}

static void scan_string(struct ptx_lexer *lexer)
{
    uint32_t start = lexer->offset++;
    for (; peek(lexer, 0) != '"'; lexer->offset++) {
        lexer->offset += peek(lexer, 0) == '\\';
        if (!peek(lexer, 0) || peek(lexer, 0) == '\n')
            ptx_fail(lexer->job, start, "this string never ends");
    }
    lexer->offset++;
}

/* integer: (0x hex | 0b binary | 0 octal | decimal) U?     Any other number is a float. */
static enum ptx_token_kind scan_number(struct ptx_lexer *lexer, uint64_t *value)
{
    const char *digit = lexer->job->text + lexer->offset;
    unsigned base = *digit == '0' ? 8 : 10;
    if (base == 8 && ((peek(lexer, 1) | ' ') == 'x' || (peek(lexer, 1) | ' ') == 'b')) {
        base = (peek(lexer, 1) | ' ') == 'x' ? 16 : 2;
        digit += 2;
    }
    scan_word(lexer, true);
    const char *end = lexer->job->text + lexer->offset;
    for (end -= end[-1] == 'U'; digit < end; digit++) {
        unsigned worth = is_digit(*digit) ? (unsigned)(*digit - '0') : (unsigned)((*digit | ' ') - 'a') + 10;
        if (worth >= base || !is_name_character(*digit))
            return TOKEN_FLOAT;
        *value = *value * base + worth;
    }
    return TOKEN_INTEGER;
}

static void scan(struct ptx_lexer *lexer)
{
    skip_blanks(lexer);
    struct ptx_token token = {.span.start = lexer->offset, .line = lexer->line};
    char c = peek(lexer, 0);
    if (is_digit(c)) {
        token.kind = scan_number(lexer, &token.integer);
    } else if (is_name_character(c) || ((c == '%' || c == '.') && is_name_character(peek(lexer, 1)))) {
        token.kind = c == '.' ? TOKEN_DIRECTIVE : TOKEN_WORD;
        scan_word(lexer, c != '.');
    } else if (c == '"') {
        token.kind = TOKEN_STRING;
        scan_string(lexer);
    } else if (c > ' ' && c <= '~') {
        token.kind = TOKEN_PUNCTUATION;
        lexer->offset++;
    } else if (lexer->offset < lexer->job->length) {
        ptx_fail(lexer->job, lexer->offset, "byte 0x%02x has no meaning in PTX", (unsigned char)c);
    }
    token.span.length = lexer->offset - token.span.start;
    lexer->token = token;
}

void ptx_lexer_start(struct ptx_lexer *lexer, struct ptx_job *job, uint32_t offset, uint32_t line)
{
    *lexer = (struct ptx_lexer){.job = job, .offset = offset, .line = line, .taken_end = offset};
    scan(lexer);
}

struct ptx_token ptx_take(struct ptx_lexer *lexer)
{
    struct ptx_token token = lexer->token;
    if (token.kind == TOKEN_END)
        ptx_fail(lexer->job, token.span.start, "the text ends in the middle of a statement");
    lexer->taken_end = lexer->offset;
    scan(lexer);
    return token;
}

bool ptx_at(const struct ptx_lexer *lexer, const char *text)
{
    struct ptx_span span = lexer->token.span;
    return span.length && lexer->job->text[span.start] == *text && ptx_span_is(lexer->job, span, text);
}

bool ptx_accept(struct ptx_lexer *lexer, const char *text)
{
    if (!ptx_at(lexer, text))
        return false;
    ptx_take(lexer);
    return true;
}

void ptx_expect(struct ptx_lexer *lexer, const char *text)
{
    if (!ptx_accept(lexer, text))
        ptx_fail(lexer->job, lexer->token.span.start, "expected '%s'", text);
}

struct ptx_token ptx_expect_kind(struct ptx_lexer *lexer, enum ptx_token_kind kind, const char *what)
{
    if (lexer->token.kind != kind)
        ptx_fail(lexer->job, lexer->token.span.start, "expected %s", what);
    return ptx_take(lexer);
}

void ptx_skip_past(struct ptx_lexer *lexer, const char *text)
{
    while (!ptx_accept(lexer, text))
        ptx_take(lexer);
}
