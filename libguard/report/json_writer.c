#include "libguard/report/json_writer.h"

#include "libguard/support/utf8.h"

#include <inttypes.h>
#include <string.h>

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

void cg_json_bool(struct cg_text *json, const char *key, bool value)
{
    start_value(json, key);
    cg_text_add(json, value ? "true" : "false");
}

void cg_json_flag(struct cg_text *json, const char *key, bool value)
{
    if (value)
        cg_json_bool(json, key, true);
}
