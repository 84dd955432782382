/* This process's text log, JSON log and status file. The caller does the locking. */
#pragma once

#include "libguard/options/options.h"
#include "libguard/report/phrases.h"

/* Relative paths are taken from the folder that the process is in now, wherever it goes later. */
void cg_output_configure(const struct cg_options *options);
/* Fills in the path patterns and the rank, which may have changed since the process began. */
void cg_output_start(void);
struct cg_style cg_output_style(void);

/* What a log can't take goes to stderr. */
void cg_output_text(const char *lines);

/* Opens a record in an empty `json`, with the keys that every record has. False if there is no JSON log. */
bool cg_output_begin_json_line(struct cg_text *json, const char *type);
/* Closes, writes and frees the record. If it ran out of memory, one with just `essentials` is written: members, each
 * after a comma. */
void cg_output_end_json_line(struct cg_text *json, const char *type, const char *essentials);

/* `word` is from status_file.h. */
void cg_output_status(const char *word);
