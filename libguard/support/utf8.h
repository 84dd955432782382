#pragma once

#include "libguard/support/basics.h"

#define CG_BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define CG_REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* The length of the well-formed UTF-8 character that the string starts with, or 0. */
size_t cg_utf8_length(const char *string);
