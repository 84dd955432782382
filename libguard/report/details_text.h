/* Writes a finding as text for people. */
#pragma once

#include "libguard/report/phrases.h"

/* Appends a headline such as "out-of-bounds read of 4 bytes in kernel f(int*)". */
void cg_details_headline(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
/* Appends the headline, and the source line's file and number if they are known. */
void cg_details_title(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
/* Appends all the lines of the finding's report. */
void cg_details_text(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
/* If the finding lacks source lines, appends a line about the compiler flags that add them, and returns true. */
bool cg_details_hint(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
