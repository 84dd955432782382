#include "libguard/report/json_writer.h"

#include <inttypes.h>
#include <string.h>

size_t cg_utf8_length(const char *string)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

static void add_string(struct cg_text *json, const char *string)
{
    cg_text_add(json, "\"");
    while (*string) {
        size_t length = cg_utf8_length(string);
        if (!length)
            cg_text_add(json, CG_REPLACEMENT_CHARACTER);
        else if (*string == '"' || *string == '\\' || *string == '\n')
            cg_text_printf(json, "\\%c", *string == '\n' ? 'n' : *string);
        else if ((unsigned char)*string < ' ')
            cg_text_printf(json, "\\u%04x", *string);
        else
            cg_text_append(json, string, length);
        string += length ? length : 1;
    }
    cg_text_add(json, "\"");
}

static void start_value(struct cg_text *json, const char *key)
{
    if (json->length && !strchr("{[", json->data[json->length - 1]))
        cg_text_add(json, ",");
    if (key) {
        add_string(json, key);
        cg_text_add(json, ":");
    }
}

void cg_json_open(struct cg_text *json, const char *key, char bracket)
{
    start_value(json, key);
    cg_text_append(json, &bracket, 1);
}

void cg_json_close(struct cg_text *json, char bracket)
{
    cg_text_append(json, &bracket, 1);
}

void cg_json_string(struct cg_text *json, const char *key, const char *value)
{
    if (!value)
        return;
    start_value(json, key);
    add_string(json, value);
}

void cg_json_number(struct cg_text *json, const char *key, uint64_t value)
{
    start_value(json, key);
    cg_text_printf(json, "%" PRIu64, value);
}

void cg_json_signed(struct cg_text *json, const char *key, int64_t value)
{
    start_value(json, key);
    cg_text_printf(json, "%" PRId64, value);
}

void cg_json_address(struct cg_text *json, const char *key, uint64_t value)
{
    start_value(json, key);
    cg_text_printf(json, "\"0x%" PRIx64 "\"", value);
}

void cg_json_flag(struct cg_text *json, const char *key, bool value)
{
    if (!value)
        return;
    start_value(json, key);
    cg_text_add(json, "true");
}
