#include "libguard/report/argument_name.h"

#include "libguard/options/kernel_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct word {
    const char *start;
    size_t length;
};

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool are_equal(struct word a, struct word b)
{
    return a.length == b.length && (!a.length || memcmp(a.start, b.start, a.length) == 0);
}

/* Returns the next word or sign that isn't in a comment, and moves past it. At the end it is empty. */
static struct word next_word(const char **at)
{
    for (;;) {
        *at += strspn(*at, " \t\r\n");
        const char *end = cg_starts_with(*at, "//") ? "\n" : cg_starts_with(*at, "/*") ? "*/" : NULL;
        if (!end)
            break;
        const char *found = strstr(*at + 2, end);
        *at = found ? found + strlen(end) : *at + strlen(*at);
    }
    struct word word = {*at, **at != '\0'};
    while (is_in_word(*word.start) && is_in_word(word.start[word.length]))
        word.length++;
    *at += word.length;
    return word;
}

static bool is_name(struct word word)
{
    static const char *const qualifiers[] = {"const", "volatile", "__restrict__", "__restrict", "restrict"};
    for (size_t i = 0; i < CG_COUNT(qualifiers); i++)
        if (are_equal(word, (struct word){qualifiers[i], strlen(qualifiers[i])}))
            return false;
    return isalpha((unsigned char)*word.start) || *word.start == '_';
}

/* Reads a list of parameters from after its bracket, and returns how many it has, or 0 if a macro or a pack may change
 * that. `*name` is set if the wanted one is a pointer with a name. */
static unsigned read_parameters(const char *at, unsigned wanted, struct word *name)
{
    unsigned index = 0, words = 0;
    bool is_pointer = false, has_default = false;
    for (int depth = 0;;) {
        struct word word = next_word(&at);
        char sign = *word.start;
        if (!sign || sign == '#' || cg_starts_with(word.start, "..."))
            return 0;
        if (!depth && (sign == ',' || sign == ')')) {
            if (words < 2)
                return 0;
            if (sign == ')')
                return index + 1;
            index++;
            words = is_pointer = has_default = false;
            continue;
        }
        words++;
        depth += (strchr("(<[{", sign) != NULL) - (strchr(")>]}", sign) != NULL);
        is_pointer |= !depth && sign == '*';
        has_default |= !depth && sign == '=';
        if (index == wanted && !depth && is_pointer && !has_default && is_name(word))
            *name = word;
    }
}

char *cg_argument_name(const char *source, const char *kernel, unsigned parameter, unsigned count)
{
    struct word wanted, found = {0};
    wanted.start = cg_kernel_bare_name(kernel, &wanted.length);
    for (const char *colon; (colon = memchr(wanted.start, ':', wanted.length));)
        wanted = (struct word){colon + 1, wanted.length - (size_t)(colon + 1 - wanted.start)};
    bool is_global = false;
    for (struct word word, previous = {0}; (word = next_word(&source)).length; previous = word) {
        is_global = are_equal(word, (struct word){"__global__", strlen("__global__")}) ||
                    (is_global && *word.start != ';' && *word.start != '{');
        if (!is_global || *word.start != '(' || !are_equal(previous, wanted))
            continue;
        /* Overloads must agree. */
        struct word name = {0};
        unsigned declared = read_parameters(source, parameter, &name);
        if (declared && declared != count)
            continue;
        if (!declared || !name.length || (found.length && !are_equal(found, name)))
            return NULL;
        found = name;
    }
    return found.length ? strndup(found.start, found.length) : NULL;
}
