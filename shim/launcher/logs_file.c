/* Splits a log into records, and says which lines aren't any. */
#include "libguard/support/utf8.h"
#include "shim/launcher/logs.h"

#include <errno.h>
#include <string.h>

#define RECORD_START "{\"type\":"

struct reader {
    struct cg_logs *logs;
    const char *name;
    struct cg_json_document document;
    size_t line, records;
    size_t bad_lines, first_bad_line;
    const char *first_problem;
    bool cut_off;
};

/* A crash can leave a run of NULs in a file; they are read as blanks. False at the end. */
static bool read_line(FILE *file, struct cg_text *line, bool *ended)
{
    int byte;
    while ((byte = getc_unlocked(file)) != EOF && byte != '\n' && byte != '\r' && line->length <= CG_LOG_LONGEST_LINE &&
           !line->failed)
        cg_text_append(line, &(char){(char)(byte ? byte : ' ')}, 1);
    *ended = byte != EOF;
    int next = byte == '\r' ? getc_unlocked(file) : '\n';
    if (next != '\n')
        ungetc(next, file);
    return byte != EOF || line->length;
}

/* Returns NULL, or why this isn't a record. */
static const char *add_record(struct reader *reader, const char *text)
{
    char *copy = strdup(text);
    reader->logs->out_of_memory |= !copy;
    if (!copy)
        return NULL;
    const struct cg_json *record = cg_json_parse(&reader->document, copy);
    const char *problem = !record                              ? reader->document.problem
                          : cg_json_get_string(record, "type") ? NULL
                                                               : "it has no type";
    if (!problem)
        reader->records += cg_logs_add(reader->logs, reader->name, record, &copy);
    free(copy);
    return problem;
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

/* Returns NULL, or why the rest can't be read. */
static const char *read_lines(struct reader *reader, FILE *file)
{
    const char *problem = NULL;
    struct cg_text line = {0};
    for (bool ended; !problem && read_line(file, &line, &ended); cg_text_free(&line)) {
        reader->line++;
        if (line.failed || line.length > CG_LOG_LONGEST_LINE)
            problem = line.failed ? "out of memory" : "a line is longer than 256 MiB";
        else if (reader->line == 1 && strspn(cg_text_string(&line), "\xFF\xFE") == 2)
            problem = "it is UTF-16; save it as UTF-8";
        else
            add_line(reader, cg_text_string(&line), ended);
    }
    return ferror(file) ? strerror(errno) : problem;
}

bool cg_logs_read(struct cg_logs *logs, const char *name, FILE *file, struct cg_text *error)
{
    struct reader reader = {.logs = logs, .name = cg_logs_keep(logs, name)};
    const char *problem = reader.name ? read_lines(&reader, file) : "out of memory";
    cg_vector_free(&reader.document.values);
    if (problem) {
        cg_text_printf(error, "can't read %s: %s", name, problem);
        return false;
    }
    if (reader.bad_lines && !reader.records) {
        cg_text_printf(error, "%s is not a log as json_file writes it, with one JSON record a line (line %zu: %s)",
                       name, reader.first_bad_line, reader.first_problem);
        return false;
    }
    flag_damage(&reader);
    return true;
}
