#pragma once

#include "libguard/report/phrases.h"

/* Where the access fell against its allocation: a sentence, and under it a picture. The record has both. */
void cg_add_position(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
