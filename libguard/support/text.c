#include "libguard/support/text.h"

#include "libguard/support/vector.h"

#include <stdio.h>
#include <string.h>

static bool make_room(struct cg_text *text, size_t extra)
{
    size_t wanted = text->length + extra + 1;
    if (!text->failed && wanted > text->capacity)
        text->failed = !cg_vector_grow(&text->data, &text->capacity, cg_max(wanted, 64), 1);
    return !text->failed;
}

void cg_text_append(struct cg_text *text, const char *bytes, size_t length)
{
    if (length == 0 || !make_room(text, length))
        return;
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void cg_text_add(struct cg_text *text, const char *string)
{
    cg_text_append(text, string, strlen(string));
}

void cg_text_vprintf(struct cg_text *text, const char *format, va_list arguments)
{
    char line[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(line, sizeof line, format, arguments);
    if (length < 0)
        text->failed = true;
    else if ((size_t)length < sizeof line)
        cg_text_append(text, line, (size_t)length);
    else if (make_room(text, (size_t)length))
        text->length += (size_t)vsnprintf(text->data + text->length, (size_t)length + 1, format, again);
    va_end(again);
}

void cg_text_printf(struct cg_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    cg_text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *cg_text_string(const struct cg_text *text)
{
    return text->data ? text->data : "";
}

void cg_text_free(struct cg_text *text)
{
    free(text->data);
    *text = (struct cg_text){0};
}
