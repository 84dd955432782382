/* Sends output to this process's text log and JSON log. The caller holds the report's lock. */
#pragma once

#include "libguard/options/options.h"
#include "libguard/report/phrases.h"

/* Applies the options. Relative paths start at the process's present folder, wherever it goes later. */
void cg_output_configure(const struct cg_options *options);
/* Expands the patterns in the logs' paths and reads the MPI rank, which may have changed since the process began. */
void cg_output_start(void);
struct cg_style cg_output_style(void);

/* Appends to the text log, or to stderr if that log can't be written. */
void cg_output_text(const char *lines);

/* Starts a line of the JSON log in an empty `json`, with the keys that every line has. False if there is no such
 * log. */
bool cg_output_begin_json_line(struct cg_text *json, const char *type);
/* Closes, writes and frees the line. If `json` ran out of memory, a short line is written instead, with the common keys
 * and `essentials`, which is JSON members that each start with a comma. */
void cg_output_end_json_line(struct cg_text *json, const char *type, const char *essentials);
