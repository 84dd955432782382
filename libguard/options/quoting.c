#include "libguard/options/quoting.h"

#include <string.h>

const char *cg_read_quoted(const char *at, struct cg_text *value)
{
    char quote = *at++;
    for (; *at; at++) {
        if (*at == quote && *++at != quote)
            return at;
        cg_text_append(value, at, 1);
    }
    return NULL;
}

void cg_add_quoted(struct cg_text *text, const char *value)
{
    const char *quote = strpbrk(value, " \t\r\n:=#'\"") ? "'" : "";
    cg_text_add(text, quote);
    for (; *value; value++)
        cg_text_append(text, *value == '\'' ? "''" : value, *value == '\'' ? 2 : 1);
    cg_text_add(text, quote);
}
