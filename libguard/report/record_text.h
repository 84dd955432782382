#pragma once

#include "libguard/report/prose.h"

/* "out-of-bounds read of 4 bytes in kernel f(int*)". */
void cg_record_headline(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record);
/* The headline, with the blamed line where there is one. */
void cg_record_title(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record);
/* The whole report, in lines. */
void cg_record_text(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record);
/* A line that names the flags that would add the source lines that the record lacks. False if it lacks none. */
bool cg_record_hint(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record);
