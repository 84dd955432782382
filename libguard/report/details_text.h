#pragma once

#include "libguard/report/phrases.h"

/* "out-of-bounds read of 4 bytes in kernel f(int*)". */
void cg_details_headline(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
/* The headline, with the blamed line where there is one. */
void cg_details_title(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
/* The whole report, in lines. */
void cg_details_text(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
/* A line that names the flags that would add the source lines that the record lacks. False if it lacks none. */
bool cg_details_hint(struct cg_text *text, const struct cg_style *style, const struct cg_details *details);
