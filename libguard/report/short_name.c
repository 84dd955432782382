#include "libguard/report/short_name.h"

#include <string.h>

#define ANONYMOUS "(anonymous namespace)"
#define OPENERS "<({["
#define CLOSERS ">)}]"

enum { MOST_LEVELS = 3 };

/* Returns what follows the bracketed group that starts at `at`. */
static const char *after_group(const char *at)
{
    size_t depth = 0;
    do {
        depth += strchr(OPENERS, *at) != NULL;
        depth -= strchr(CLOSERS, *at) != NULL;
    } while (*++at && depth);
    return at;
}

static void cut(struct cg_text *text, size_t length)
{
    if (length < text->length)
        text->data[text->length = length] = '\0';
}

/* Thrust and CUB put all of their code in a namespace that is named after their version and the GPUs of the build. */
static bool is_version_scope(const char *at)
{
    return (cg_starts_with(at, "::THRUST_") || cg_starts_with(at, "::CUB_")) && strstr(at + 2, "::");
}

/* Keeps `levels` of nested template arguments, each without the scopes before its own name. */
static void add_levels(struct cg_text *text, const char *at, size_t levels)
{
    size_t depth = 0, starts[MOST_LEVELS + 1] = {0}; /* where the present name began, at each depth */
    while (*at) {
        if (is_version_scope(at)) {
            at = strstr(at + 2, "::");
        } else if (depth && cg_starts_with(at, "::")) {
            cut(text, starts[depth]);
            at += 2;
        } else if (*at == '{' || *at == '[' || cg_starts_with(at, ANONYMOUS) || cg_starts_with(at, "()")) {
            cg_text_append(text, at, (size_t)(after_group(at) - at));
            at = after_group(at);
        } else if (*at == '(' || (*at == '<' && depth == levels)) {
            cg_text_add(text, *at == '(' ? "(...)" : "<...>");
            at = after_group(at);
        } else {
            depth += *at == '<';
            depth -= *at == '>' && depth;
            cg_text_append(text, at, !cg_starts_with(at, " >"));
            if (*at == '<' || *at == ' ')
                starts[depth] = text->length;
            at++;
        }
    }
}

void cg_add_short_name(struct cg_text *text, const char *name, size_t room)
{
    size_t start = text->length, levels = MOST_LEVELS;
    do {
        cut(text, start);
        add_levels(text, cg_starts_with(name, "void ") ? name + strlen("void ") : name, levels);
    } while (text->length - start > room && levels--);
}
