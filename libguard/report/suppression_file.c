/* Reads a file of suppressions. */
#include "libguard/options/quoting.h"
#include "libguard/report/suppressions.h"
#include "libguard/support/file.h"
#include "libguard/support/glob.h"
#include "libguard/support/paths.h"
#include "libguard/support/spelling.h"
#include "libguard/support/utf8.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define NO_BREAK_SPACE "\xC2\xA0"

/* Linux refuses to start a program with a variable of over 128 KiB. */
enum { LARGEST_HANDED_ON = 120 << 10 };

/* Returns the length of the blank at `at`, or 0. Joined files can have a byte order mark before any line, and text that
 * was pasted from a web page can have no-break spaces, so both count as blanks. */
static size_t blank_length(const char *at)
{
    if (strncmp(at, CG_BYTE_ORDER_MARK, 3) == 0)
        return 3;
    if (strncmp(at, NO_BREAK_SPACE, 2) == 0)
        return 2;
    return *at == ' ' || *at == '\t';
}

static const char *skip_blanks(const char *at)
{
    while (blank_length(at))
        at += blank_length(at);
    return at;
}

static size_t word_length(const char *at, char stop)
{
    size_t length = 0;
    while (at[length] && at[length] != stop && !blank_length(at + length))
        length++;
    return length;
}

static void add_choices(struct cg_text *problem, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cg_text_printf(problem, "%s%s", !i ? "" : i + 1 < count ? ", " : " and ", words[i]);
}

static int read_field(const char *at, size_t length, struct cg_text *problem)
{
    for (int field = 0; field < CG_SUPPRESSION_FIELDS; field++) {
        if (cg_spelled_alike(at, length, cg_suppression_fields[field]))
            return field;
    }
    cg_text_printf(problem, "'%.*s' is not a field; write field=glob, with quotes around a glob that holds a space. ",
                   (int)cg_min(length, 80), at);
    cg_text_add(problem, "The fields are ");
    add_choices(problem, cg_suppression_fields, CG_SUPPRESSION_FIELDS);
    return -1;
}

static bool names_a_kind(const char *glob, struct cg_text *problem)
{
    for (size_t i = 0; i < CG_COUNT(cg_kind_words); i++) {
        if (cg_glob_matches(glob, strlen(glob), cg_kind_words[i], strlen(cg_kind_words[i])))
            return true;
    }
    cg_text_printf(problem, "'%.80s' matches no kind. The kinds are ", glob);
    add_choices(problem, cg_kind_words, CG_COUNT(cg_kind_words));
    return false;
}

/* glob: quoted | word. Returns what follows, or NULL. */
static const char *read_glob(const char *at, struct cg_text *glob, const char *field, struct cg_text *problem)
{
    if (cg_is_quote(*at)) {
        at = cg_read_quoted(at, glob);
    } else if (*at != '#' && at[word_length(at, '=')] != '=') {
        cg_text_append(glob, at, word_length(at, '\0'));
        at += word_length(at, '\0');
    }
    if (!at)
        cg_text_printf(problem, "the glob of %s has no closing quote", field);
    else if (glob->failed)
        cg_text_add(problem, "out of memory");
    else if (!glob->length)
        cg_text_printf(problem, "%s has no glob (quote one that holds '=' or starts with '#')", field);
    else
        return at;
    return NULL;
}

/* condition: field '=' glob. Returns what follows, or NULL. */
static const char *read_condition(const char *at, struct cg_suppression *rule, struct cg_text *problem)
{
    size_t length = word_length(at, '=');
    int field = read_field(at, length, problem);
    if (field < 0)
        return NULL;
    const char *name = cg_suppression_fields[field];
    at = skip_blanks(at + length);
    if (*at != '=' || rule->globs[field]) {
        cg_text_printf(problem, *at != '=' ? "%s must be followed by '='" : "%s is given twice; use two rules", name);
        return NULL;
    }
    struct cg_text glob = {0};
    at = read_glob(skip_blanks(at + 1), &glob, name, problem);
    rule->globs[field] = glob.data;
    return at && (field != CG_SUPPRESS_KIND || names_a_kind(cg_text_string(&glob), problem)) ? at : NULL;
}

/* line: {condition} ['#' comment] */
static bool read_line(struct cg_suppressions *suppressions, const char *at, unsigned line, struct cg_text *problem)
{
    at = skip_blanks(at);
    if (!*at || *at == '#')
        return true;
    if (!cg_vector_push(&suppressions->rules, (struct cg_suppression){.line = line})) {
        cg_text_add(problem, "out of memory");
        return false;
    }
    while (*at && *at != '#') {
        at = read_condition(at, &suppressions->rules.items[suppressions->rules.count - 1], problem);
        if (!at)
            return false;
        at = skip_blanks(at);
    }
    return true;
}

/* Ends the line at `at`, and returns the next one, or NULL. */
static char *split_line(char *at)
{
    char *end = strpbrk(at, "\r\n");
    if (!end)
        return NULL;
    size_t length = end[0] == '\r' && end[1] == '\n' ? 2 : 1;
    *end = '\0';
    return end + length;
}

bool cg_suppressions_parse(struct cg_suppressions *suppressions, const char *name, const char *bytes, size_t length,
                           struct cg_text *error)
{
    *suppressions = (struct cg_suppressions){0};
    char *lines = memchr(bytes, '\0', length) ? NULL : strndup(bytes, length);
    if (!lines) {
        cg_text_printf(error, "%s: %s", name,
                       memchr(bytes, '\0', length) ? "holds NUL bytes, as UTF-16 does; save it as UTF-8"
                                                   : "out of memory");
        return false;
    }
    struct cg_text problem = {0};
    bool good = true;
    unsigned number = 0;
    for (char *line = lines, *next; good && line; line = next) {
        next = split_line(line);
        good = read_line(suppressions, line, ++number, &problem);
    }
    if (!good) {
        cg_text_printf(error, "%s:%u: ", name, number);
        cg_add_plain(error, cg_text_string(&problem));
        cg_suppressions_free(suppressions);
    }
    cg_text_free(&problem);
    free(lines);
    return good;
}

static bool read_file(const char *path, struct cg_text *content, struct cg_text *error)
{
    int failure = cg_read_file(path, CG_SUPPRESSIONS_LARGEST_FILE, content);
    if (failure)
        cg_text_printf(error, "can't read the suppressions in %s: %s", path,
                       failure == EFBIG       ? "the file is larger than 16 MiB"
                       : failure == ETIMEDOUT ? "it is a FIFO that nothing writes to"
                                              : strerror(failure));
    return !failure;
}

bool cg_suppressions_load(struct cg_suppressions *suppressions, const char *path, struct cg_text *error)
{
    *suppressions = (struct cg_suppressions){0};
    struct cg_text content = {0};
    bool good = read_file(path, &content, error) &&
                cg_suppressions_parse(suppressions, path, cg_text_string(&content), content.length, error);
    cg_text_free(&content);
    return good;
}

static bool children_can_read(const char *path)
{
    struct stat status;
    return !cg_path_is_descriptor(path) && strcmp(path, "/dev/stdin") != 0 && stat(path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static bool hand_on(const struct cg_text *variable, const char *path, struct cg_text *error)
{
    bool fits = variable->length <= LARGEST_HANDED_ON;
    if (fits && !variable->failed && setenv(CG_PIPED_RULES_VARIABLE, variable->data, 1) == 0)
        return true;
    cg_text_printf(error, "can't hand the suppressions in %s on to child processes: %s", path,
                   fits ? "out of memory" : "a pipe may bring 120 KiB at most; put them in a file");
    return false;
}

bool cg_suppressions_load_for_run(struct cg_suppressions *suppressions, const char *path, struct cg_text *error)
{
    const char *handed = secure_getenv(CG_PIPED_RULES_VARIABLE);
    size_t start = strlen(path) + 1;
    if (handed && strncmp(handed, path, start - 1) == 0 && handed[start - 1] == '\n')
        return cg_suppressions_parse(suppressions, path, handed + start, strlen(handed + start), error);
    if (children_can_read(path))
        return cg_suppressions_load(suppressions, path, error);

    *suppressions = (struct cg_suppressions){0};
    struct cg_text variable = {0};
    cg_text_printf(&variable, "%s\n", path);
    bool good = read_file(path, &variable, error) && !variable.failed &&
                cg_suppressions_parse(suppressions, path, variable.data + start, variable.length - start, error) &&
                hand_on(&variable, path, error);
    if (!good)
        cg_suppressions_free(suppressions);
    cg_text_free(&variable);
    return good;
}

void cg_suppressions_free(struct cg_suppressions *suppressions)
{
    CG_VECTOR_EACH (rule, &suppressions->rules) {
        for (size_t field = 0; field < CG_SUPPRESSION_FIELDS; field++)
            free(rule->globs[field]);
    }
    cg_vector_free(&suppressions->rules);
}
