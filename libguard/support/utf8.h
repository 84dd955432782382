/* Checks and encodes UTF-8. */
#pragma once

#include "libguard/support/text.h"

#define CG_BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define CG_REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* Returns the length of the well-formed UTF-8 character that the string starts with, or 0 if it is malformed. */
size_t cg_utf8_length(const char *string);
void cg_utf8_append(struct cg_text *text, uint32_t code_point);
