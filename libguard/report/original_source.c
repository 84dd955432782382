#include "libguard/report/original_source.h"

#include "libguard/report/source_line.h"
#include "libguard/stack/user_frames.h"

#include <string.h>

/* Inductor writes this, a path, a colon and a line before each such kernel, in the module that launches it. */
#define ORIGIN_MARK "\n# Original path: "

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line != '\0');
}

static const char *after_indent(const char *line)
{
    return line + strspn(line, " \t");
}

static size_t trimmed_length(const char *text)
{
    size_t length = strcspn(text, "\n");
    while (length && strchr(" \t\r", text[length - 1]))
        length--;
    return length;
}

/* Whether `other` starts with the same function, whatever its indent. */
static bool starts_with_function(const char *other, const char *function)
{
    const char *line = function;
    do {
        size_t length = trimmed_length(after_indent(line));
        if (length && (trimmed_length(after_indent(other)) != length ||
                       memcmp(after_indent(line), after_indent(other), length) != 0))
            return false;
        line = next_line(line);
        other = next_line(other);
    } while (*line && strchr(" \t\r\n)#", *line));
    return true;
}

/* Returns the function at the top level that holds the line, and stores how many lines into it that is. */
static const char *function_around(const char *text, unsigned line, unsigned *depth)
{
    const char *function = NULL;
    for (unsigned number = 1; *text && number <= line; number++, text = next_line(text)) {
        if (cg_starts_with(text, "def ")) {
            function = text;
            *depth = line - number;
        }
    }
    return function;
}

struct match {
    const char *file;
    unsigned line;
    bool is_ambiguous;
};

/* The line in Inductor's comment may be from an earlier run, and the function may be a helper, so we search. */
static void search(struct cg_details *details, const char *function, const char *origin, struct match *match)
{
    const char *colon = memrchr(origin, ':', strcspn(origin, "\n"));
    const char *path = colon ? cg_details_own(details, strndup(origin, (size_t)(colon - origin))) : NULL;
    struct cg_text text = cg_source_text(NULL, path);
    unsigned number = 1;
    for (const char *line = cg_text_string(&text); path && *line; line = next_line(line), number++) {
        if (!starts_with_function(line, function))
            continue;
        match->is_ambiguous |= match->file && (match->line != number || strcmp(match->file, path) != 0);
        match->file = path;
        match->line = number;
    }
    cg_text_free(&text);
}

void cg_details_find_original(struct cg_details *details)
{
    if (!details->file || !cg_is_inductor_file(details->file))
        return;
    struct cg_text copy = cg_source_text(NULL, details->file);
    unsigned depth = 0;
    const char *function = function_around(cg_text_string(&copy), details->line, &depth);
    struct cg_frames stack = cg_details_launch_stack(details);
    struct match match = {0};
    for (size_t i = 0; function && !match.file && i < stack.count; i++) {
        if (!stack.items[i].python || !cg_is_inductor_file(stack.items[i].file))
            continue;
        struct cg_text module = cg_source_text(NULL, stack.items[i].file);
        for (const char *at = cg_text_string(&module); (at = strstr(at, ORIGIN_MARK)); at++)
            search(details, function, at + strlen(ORIGIN_MARK), &match);
        cg_text_free(&module);
    }
    cg_text_free(&copy);
    if (!match.file || match.is_ambiguous)
        return;
    details->generated_file = details->file;
    details->generated_line = details->line;
    details->file = match.file;
    details->line = match.line + depth;
}
