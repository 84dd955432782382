/* Splits a log into lines, parses each as a JSON record with json-c, and reports the lines that are damaged. */
#include "libguard/support/utf8.h"
#include "shim/launcher/log_fields.h"
#include "shim/launcher/logs.h"

#include <ctype.h>
#include <errno.h>
#include <json_tokener.h>
#include <string.h>

#define RECORD_START "{\"type\":"

enum { LONGEST_LINE = 256 << 20, MAX_NESTING = 64 };

struct reader {
    struct cg_logs *logs;
    const char *name;
    json_tokener *tokener;
    size_t line, records;
    size_t bad_lines, first_bad_line;
    const char *first_problem;
    bool cut_off;
};

/* Reads a line, and returns false at the end of the file. NULs, which a crash can leave in a file, become blanks. */
static bool read_line(FILE *file, struct cg_text *line, bool *ended)
{
    int byte;
    while ((byte = getc_unlocked(file)) != EOF && byte != '\n' && byte != '\r' && line->length <= LONGEST_LINE &&
           !line->failed)
        cg_text_append(line, &(char){(char)(byte ? byte : ' ')}, 1);
    *ended = byte != EOF;
    int next = byte == '\r' ? getc_unlocked(file) : '\n';
    if (next != '\n')
        ungetc(next, file);
    return byte != EOF || line->length;
}

/* Returns the value of the `\uXXXX` escape at `at`, or -1 if there is none. */
static long escaped_unit(const char *at)
{
    char digits[5] = "";
    if (strncmp(at, "\\u", 2) == 0)
        strncat(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/*
 * Copies a line, changing three spellings that a log may hold and json-c would read wrongly. An escaped NUL would end a
 * C string or a key early, so it becomes U+FFFD. A surrogate pair becomes UTF-8, because json-c 0.16 turns some valid
 * pairs, such as that of U+2D800, into U+FFFD. A number loses its leading zeros, which json-c refuses.
 */
static void normalise(struct cg_text *copy, const char *line)
{
    bool in_string = false;
    for (size_t length, at = 0; line[at]; at += length) {
        long unit = in_string ? escaped_unit(line + at) : -1;
        long next_unit = unit >= 0xD800 && unit < 0xDC00 ? escaped_unit(line + at + 6) : -1;
        bool is_pair = next_unit >= 0xDC00 && next_unit < 0xE000;
        bool starts_number = !in_string && copy->length && strchr(":,[ \t", copy->data[copy->length - 1]);
        length = is_pair ? 12 : unit >= 0 ? 6 : line[at] == '\\' && line[at + 1] ? 2 : 1;
        in_string ^= line[at] == '"';
        if (is_pair)
            cg_utf8_append(copy, (uint32_t)(0x10000 + ((unit - 0xD800) << 10) + (next_unit - 0xDC00)));
        else if (unit == 0)
            cg_text_add(copy, CG_REPLACEMENT_CHARACTER);
        else if (!starts_number || line[at] != '0' || !isdigit((unsigned char)line[at + 1]))
            cg_text_append(copy, line + at, length);
    }
}

static const char *syntax_problem(enum json_tokener_error error)
{
    static const char *const problems[] = {
        [json_tokener_error_parse_eof] = "it is cut off",
        [json_tokener_error_depth] = "it nests more than 64 deep",
        [json_tokener_error_parse_string] = "a string holds a bad escape",
        [json_tokener_error_parse_object_key_name] = "a string was expected",
        [json_tokener_error_parse_object_key_sep] = "':' was expected",
        [json_tokener_error_parse_object_value_sep] = "',' or a closing bracket was expected",
        [json_tokener_error_parse_array] = "',' or a closing bracket was expected",
    };
    return error < CG_COUNT(problems) && problems[error] ? problems[error] : json_tokener_error_desc(error);
}

/* Returns NULL, or why `text` isn't a record. */
static const char *add_record(struct reader *reader, const char *text)
{
    struct cg_text copy = {0};
    normalise(&copy, text);
    reader->logs->out_of_memory |= copy.failed;
    json_tokener_reset(reader->tokener);
    /* The final NUL is passed too: it tells json-c that no more input will follow. */
    json_object *record = json_tokener_parse_ex(reader->tokener, cg_text_string(&copy), (int)copy.length + 1);
    enum json_tokener_error error = json_tokener_get_error(reader->tokener);
    const char *problem = error ? syntax_problem(error) : cg_log_string(record, "type") ? NULL : "it has no type";
    if (!problem)
        reader->records += cg_logs_add(reader->logs, reader->name, record);
    json_object_put(record);
    cg_text_free(&copy);
    return copy.failed ? NULL : problem;
}

static void add_line(struct reader *reader, const char *text, bool ended)
{
    if (strncmp(text, CG_BYTE_ORDER_MARK, strlen(CG_BYTE_ORDER_MARK)) == 0)
        text += strlen(CG_BYTE_ORDER_MARK);
    text += strspn(text, " \t");
    const char *problem = *text ? add_record(reader, text) : NULL;
    if (!problem)
        return;
    /* In a shared log, another process's whole record may follow the part that one wrote before it died. */
    const char *last = NULL;
    size_t length = strlen(text);
    for (const char *at = text;
         (at = memmem(at + 1, length - (size_t)(at + 1 - text), RECORD_START, strlen(RECORD_START)));)
        last = at;
    if (last)
        add_record(reader, last);
    if (!ended && *text == '{')
        reader->cut_off = true;
    else if (reader->bad_lines++ == 0) {
        reader->first_bad_line = reader->line;
        reader->first_problem = problem;
    }
}

static void flag_damage(const struct reader *reader)
{
    struct cg_text problem = {0};
    if (reader->bad_lines) {
        cg_text_printf(&problem, "%s:%zu is not a record (%s)", reader->name, reader->first_bad_line,
                       reader->first_problem);
        if (reader->bad_lines > 1)
            cg_text_printf(&problem, ", nor are %zu later lines", reader->bad_lines - 1);
        cg_logs_flag(reader->logs, false, &problem);
    }
    if (reader->cut_off) {
        cg_text_printf(&problem, "%s:%zu, the last line, is cut off", reader->name, reader->line);
        cg_logs_flag(reader->logs, false, &problem);
    } else if (!reader->records) {
        cg_text_printf(&problem, "%s holds no record of ours", reader->name);
        cg_logs_flag(reader->logs, false, &problem);
    }
}

/* Returns NULL, or why the rest of the file can't be read. */
static const char *read_lines(struct reader *reader, FILE *file)
{
    const char *problem = NULL;
    struct cg_text line = {0};
    for (bool ended; !problem && read_line(file, &line, &ended); cg_text_free(&line)) {
        reader->line++;
        if (line.failed || line.length > LONGEST_LINE)
            problem = line.failed ? "out of memory" : "a line is longer than 256 MiB";
        else if (reader->line == 1 && strspn(cg_text_string(&line), "\xFF\xFE") == 2)
            problem = "it is UTF-16; save it as UTF-8";
        else
            add_line(reader, cg_text_string(&line), ended);
    }
    return ferror(file) ? strerror(errno) : problem;
}

enum cg_log_result cg_logs_read(struct cg_logs *logs, const char *name, FILE *file, struct cg_text *error)
{
    /* json-c counts the innermost value as a level, even if it is a number or a string. */
    struct reader reader = {
        .logs = logs, .name = cg_logs_keep(logs, name), .tokener = json_tokener_new_ex(MAX_NESTING + 1)};
    const char *problem = "out of memory";
    if (reader.tokener) {
        json_tokener_set_flags(reader.tokener, JSON_TOKENER_STRICT);
        problem = reader.name ? read_lines(&reader, file) : problem;
        json_tokener_free(reader.tokener);
    }
    if (problem) {
        cg_text_printf(error, "can't read %s: %s", name, problem);
        return CG_LOG_UNREADABLE;
    }
    if (reader.bad_lines && !reader.records) {
        cg_text_printf(error, "%s is not a log as json_file writes it, with one JSON record a line (line %zu: %s)",
                       name, reader.first_bad_line, reader.first_problem);
        return CG_LOG_FOREIGN;
    }
    flag_damage(&reader);
    return CG_LOG_READ;
}
