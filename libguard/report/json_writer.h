/* Appends JSON to a text, and puts in the commas. `key` is NULL inside an array, and for the outermost value. */
#pragma once

#include "libguard/support/text.h"

/* `bracket` is '{' or '[' to open, '}' or ']' to close. */
void cg_json_open(struct cg_text *json, const char *key, char bracket);
void cg_json_close(struct cg_text *json, char bracket);
/* Writes nothing for NULL. Bytes that aren't UTF-8 become U+FFFD. */
void cg_json_string(struct cg_text *json, const char *key, const char *value);
void cg_json_number(struct cg_text *json, const char *key, uint64_t value);
void cg_json_signed(struct cg_text *json, const char *key, int64_t value);
/* Writes an address as a string in hex, because many readers keep numbers as doubles, which would round it. */
void cg_json_address(struct cg_text *json, const char *key, uint64_t value);
void cg_json_bool(struct cg_text *json, const char *key, bool value);
/* Writes nothing for false. */
void cg_json_flag(struct cg_text *json, const char *key, bool value);
