/* The JSON logs of any number of processes, merged into one list. */
#pragma once

#include "libguard/options/options.h"
#include "libguard/report/coverage.h"
#include "libguard/report/suppressions.h"
#include "libguard/support/map.h"

#include <json_object.h>
#include <stdio.h>

struct cg_logged_process {
    const char *log, *host, *program, *folder; /* all but `log` may be NULL */
    uint64_t pid;
    long rank; /* -1 for none */
    uint64_t errors_logged, errors_in_summary;
    bool has_summary;
};

struct cg_logged_finding {
    struct cg_details details; /* as the first process logged it */
    uint64_t count;
    uint64_t duplicate_index; /* how many findings before it look the same, and were kept apart by their process */
    bool suppressed;
    CG_VECTOR(const struct cg_logged_process *) processes;
};

/* What is wrong with a run besides its findings. */
struct cg_log_problem {
    const char *text;
    bool fails_run; /* otherwise the logs are only incomplete */
};

struct cg_unused_rule {
    const char *text;
    size_t summaries; /* that list it */
};

/* Starts as all zeros, with `suppressions` if there are any. */
struct cg_logs {
    struct cg_suppressions suppressions;
    CG_VECTOR(struct cg_logged_process *) processes;
    CG_VECTOR(struct cg_logged_finding *) findings;
    CG_VECTOR(struct cg_log_problem) problems;
    CG_VECTOR(struct cg_unchecked_kernel) unchecked;
    CG_VECTOR(const char *) opaque_pools;
    CG_VECTOR(struct cg_unused_rule) unused_rules;
    size_t summaries_with_rules;
    struct cg_totals totals;
    struct cg_coverage coverage; /* its lists are set by cg_logs_finish */
    struct cg_map index;         /* of all the lists above, under keys that can't meet */
    CG_VECTOR(void *) owned;
    bool out_of_memory;
};

/* False if the file can't be read or isn't a log at all, with the cause in `error`. */
bool cg_logs_read(struct cg_logs *logs, const char *name, FILE *file, struct cg_text *error);
/* After the last file: flags the processes whose logs are incomplete, and drops the suppressed findings. */
void cg_logs_finish(struct cg_logs *logs);
void cg_logs_free(struct cg_logs *logs);

/* Merges one record of the log `name`, a string from cg_logs_keep. Returns false if its type is unknown to us. */
bool cg_logs_add(struct cg_logs *logs, const char *name, const json_object *record);
/* A copy that lasts as long as the logs; NULL for NULL, and when out of memory. */
const char *cg_logs_keep(struct cg_logs *logs, const char *string);
void cg_logs_flag(struct cg_logs *logs, bool fails_run, struct cg_text *problem);
