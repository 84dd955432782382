/* The forms that `cudaguard report` writes merged logs in. The style's folder is the root of the sources. */
#pragma once

#include "shim/launcher/logs.h"

typedef void cg_report_format(struct cg_text *out, const struct cg_logs *logs, const struct cg_style *style,
                              const struct cg_options *options);
cg_report_format cg_format_text, cg_format_sarif, cg_format_junit;

/* The parts of the text, which the other forms quote. */
void cg_add_merged_finding(struct cg_text *text, const struct cg_style *style, const struct cg_logged_finding *finding);
void cg_add_merged_summary(struct cg_text *text, const struct cg_style *style, const struct cg_logs *logs);
/* Where `file` of this finding is, as seen from the root: relative if it is below that. */
void cg_add_source_path(struct cg_text *path, const struct cg_style *style, const struct cg_logged_finding *finding,
                        const char *file);
