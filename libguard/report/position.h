/* Shows where a bad access lies in relation to its buffer. */
#pragma once

#include "libguard/report/phrases.h"

/* Appends a sentence, and a picture under it. The finding must have an address and a known allocation. */
void cg_add_position(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
