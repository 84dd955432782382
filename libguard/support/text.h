/* A growing string. All zeros is empty. After an allocation fails, appends do nothing and `failed` stays set. */
#pragma once

#include "libguard/support/basics.h"

#include <stdarg.h>

struct cg_text {
    char *data; /* NUL-terminated, or NULL while empty */
    size_t length, capacity;
    bool failed;
};

void cg_text_append(struct cg_text *text, const char *bytes, size_t length);
void cg_text_add(struct cg_text *text, const char *string);
void cg_text_printf(struct cg_text *text, const char *format, ...) CG_PRINTF(2);
void cg_text_vprintf(struct cg_text *text, const char *format, va_list arguments);
/* Returns the text as a C string, which is never NULL. */
const char *cg_text_string(const struct cg_text *text);
void cg_text_free(struct cg_text *text);
