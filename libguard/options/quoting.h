/* Quoted values, as options and suppressions take them: in ' or ", where a doubled quote stands for itself. */
#pragma once

#include "libguard/support/text.h"

static inline bool cg_is_quote(char character)
{
    return character == '\'' || character == '"';
}

/* `at` is the opening quote. Returns what follows the closing one, or NULL if there is none. */
const char *cg_read_quoted(const char *at, struct cg_text *value);
/* Appends `value`, in quotes only if it couldn't be read back without them. */
void cg_add_quoted(struct cg_text *text, const char *value);
