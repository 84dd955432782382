/* The forms that `cudaguard report` writes merged logs in. The style's folder is the root of the sources. */
#pragma once

#include "shim/launcher/logs.h"

typedef void cg_report_format(struct cg_text *out, const struct cg_logs *logs, const struct cg_style *style,
                              const struct cg_options *options);
cg_report_format cg_format_text, cg_format_sarif, cg_format_junit;

/* These append parts of the text format, which the other formats quote. */
void cg_add_merged_finding(struct cg_text *text, const struct cg_style *style, const struct cg_logged_finding *finding);
/* Appends the rest of a line on how often, and in which processes and test, the finding was seen. */
void cg_add_sightings(struct cg_text *text, const struct cg_style *style, const struct cg_logged_finding *finding);
void cg_add_merged_summary(struct cg_text *text, const struct cg_style *style, const struct cg_logs *logs);
/* Appends the path of a finding's `file`: relative to the root if it is below that, and otherwise absolute. */
void cg_add_source_path(struct cg_text *path, const struct cg_style *style, const struct cg_logged_finding *finding,
                        const char *file);
