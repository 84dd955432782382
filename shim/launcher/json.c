#include "shim/launcher/json.h"

#include <string.h>

#define DIGITS "0123456789"
#define REPLACEMENT 0xFFFD

struct parser {
    struct cg_json_document *document;
    char *at;
};

static bool fail(struct parser *parser, const char *problem)
{
    parser->document->problem = *parser->at ? problem : "it is cut off";
    return false;
}

static void skip_blanks(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool take(struct parser *parser, const char *word)
{
    if (strncmp(parser->at, word, strlen(word)) != 0)
        return false;
    parser->at += strlen(word);
    return true;
}

static bool take_mark(struct parser *parser, const char *mark)
{
    skip_blanks(parser);
    return take(parser, mark);
}

/* The value of the `\uXXXX` at `at`, or -1. */
static long code_unit(const char *at)
{
    char digits[5] = "";
    if (at[0] != '\\' || at[1] != 'u' || strnlen(at + 2, 4) < 4)
        return -1;
    memcpy(digits, at + 2, 4);
    return strspn(digits, DIGITS "abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static char *put_utf8(char *to, uint32_t code)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(leads[following] | code >> (6 * following));
    while (following--)
        *to++ = (char)(0x80 | (code >> (6 * following) & 0x3F));
    return to;
}

/* Returns the end of what it wrote, or NULL. A NUL, which would end the string, is replaced as a lone surrogate is. */
static char *read_escape(struct parser *parser, char *to)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = parser->at[1] ? strchr(letters, parser->at[1]) : NULL;
    if (letter) {
        parser->at += 2;
        *to = meanings[letter - letters];
        return to + 1;
    }
    long code = code_unit(parser->at);
    if (code < 0)
        return NULL;
    parser->at += 6;
    long low = code >= 0xD800 && code < 0xDC00 ? code_unit(parser->at) : -1;
    if (low >= 0xDC00 && low < 0xE000) {
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        parser->at += 6;
    }
    return put_utf8(to, !code || (code >= 0xD800 && code < 0xE000) ? REPLACEMENT : (uint32_t)code);
}

/* string: '"' {character | escape} '"' */
static bool read_string(struct parser *parser, const char **string)
{
    if (!take_mark(parser, "\""))
        return fail(parser, "a string was expected");
    char *to = parser->at;
    *string = to;
    while (*parser->at != '"') {
        if ((unsigned char)*parser->at < ' ')
            return fail(parser, "a string holds a control character");
        if (*parser->at != '\\')
            *to++ = *parser->at++;
        else if (!(to = read_escape(parser, to)))
            return fail(parser, "a string holds a bad escape");
    }
    parser->at++;
    *to = '\0';
    return true;
}

static bool take_digits(struct parser *parser)
{
    size_t count = strspn(parser->at, DIGITS);
    parser->at += count;
    return count > 0;
}

/* number: ['-'] digits ['.' digits] [('e' | 'E') ['+' | '-'] digits] */
static bool read_number(struct parser *parser)
{
    take(parser, "-");
    bool good = take_digits(parser) && (!take(parser, ".") || take_digits(parser));
    if (good && (take(parser, "e") || take(parser, "E"))) {
        if (!take(parser, "+"))
            take(parser, "-");
        good = take_digits(parser);
    }
    return good || fail(parser, "a value was expected");
}

static bool read_value(struct parser *parser, const char *key, unsigned depth);

/* array: '[' [value {',' value}] ']'    object: '{' [string ':' value {',' string ':' value}] '}' */
static bool read_contents(struct parser *parser, bool is_object, unsigned depth)
{
    const char *close = is_object ? "}" : "]";
    if (depth == CG_JSON_DEEPEST)
        return fail(parser, "it nests more than 64 deep");
    if (take_mark(parser, close))
        return true;
    do {
        const char *key = NULL;
        if (is_object && !(read_string(parser, &key) && (take_mark(parser, ":") || fail(parser, "':' was expected"))))
            return false;
        if (!read_value(parser, key, depth + 1))
            return false;
    } while (take_mark(parser, ","));
    return take_mark(parser, close) || fail(parser, "',' or a closing bracket was expected");
}

static enum cg_json_type take_start(struct parser *parser)
{
    static const char *const starts[] = {[CG_JSON_NULL] = "null",
                                         [CG_JSON_FALSE] = "false",
                                         [CG_JSON_TRUE] = "true",
                                         [CG_JSON_ARRAY] = "[",
                                         [CG_JSON_OBJECT] = "{"};
    for (enum cg_json_type type = 0; type < CG_COUNT(starts); type++) {
        if (starts[type] && take(parser, starts[type]))
            return type;
    }
    return *parser->at == '"' ? CG_JSON_STRING : CG_JSON_NUMBER;
}

/* value: 'null' | 'false' | 'true' | number | string | array | object */
static bool read_value(struct parser *parser, const char *key, unsigned depth)
{
    skip_blanks(parser);
    struct cg_json value = {.key = key, .text = parser->at};
    size_t index = parser->document->values.count;
    if (index == CG_JSON_MAX_VALUES)
        return fail(parser, "it holds too many values");
    if (!cg_vector_push(&parser->document->values, value))
        return fail(parser, "out of memory");
    bool good = true;
    value.type = take_start(parser);
    if (value.type == CG_JSON_NUMBER)
        good = read_number(parser);
    else if (value.type == CG_JSON_STRING)
        good = read_string(parser, &value.text);
    else if (value.type == CG_JSON_ARRAY || value.type == CG_JSON_OBJECT)
        good = read_contents(parser, value.type == CG_JSON_OBJECT, depth);
    value.span = (uint32_t)(parser->document->values.count - index);
    parser->document->values.items[index] = value;
    return good;
}

const struct cg_json *cg_json_parse(struct cg_json_document *document, char *text)
{
    struct parser parser = {document, text};
    document->values.count = 0;
    if (!read_value(&parser, NULL, 0))
        return NULL;
    skip_blanks(&parser);
    return !*parser.at || fail(&parser, "something follows its end") ? document->values.items : NULL;
}

static const struct cg_json *next_inside(const struct cg_json *outer, enum cg_json_type type,
                                         const struct cg_json *previous)
{
    if (!outer || outer->type != type)
        return NULL;
    const struct cg_json *next = previous ? previous + previous->span : outer + 1;
    return next < outer + outer->span ? next : NULL;
}

const struct cg_json *cg_json_member(const struct cg_json *object, const char *key)
{
    for (const struct cg_json *member = NULL; (member = next_inside(object, CG_JSON_OBJECT, member));) {
        if (strcmp(member->key, key) == 0)
            return member->type == CG_JSON_NULL ? NULL : member;
    }
    return NULL;
}

const struct cg_json *cg_json_next(const struct cg_json *array, const struct cg_json *previous)
{
    return next_inside(array, CG_JSON_ARRAY, previous);
}

size_t cg_json_length(const struct cg_json *array)
{
    size_t length = 0;
    CG_JSON_EACH (element, array)
        length++;
    return length;
}

const char *cg_json_get_string(const struct cg_json *object, const char *key)
{
    const struct cg_json *member = cg_json_member(object, key);
    return member && member->type == CG_JSON_STRING && *member->text ? member->text : NULL;
}

bool cg_json_get_flag(const struct cg_json *object, const char *key)
{
    const struct cg_json *member = cg_json_member(object, key);
    return member && member->type == CG_JSON_TRUE;
}

uint64_t cg_json_as_number(const struct cg_json *value)
{
    if (!value || (value->type != CG_JSON_NUMBER && value->type != CG_JSON_STRING))
        return 0;
    return strtoull(value->text, NULL, strncmp(value->text, "0x", 2) == 0 ? 16 : 10);
}

uint64_t cg_json_get_number(const struct cg_json *object, const char *key)
{
    return cg_json_as_number(cg_json_member(object, key));
}
