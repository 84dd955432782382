/* Merges the JSON logs of any number of processes into one list of findings. A record is one line of a log. */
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
    long rank; /* the MPI rank, or -1 */
    uint64_t errors_logged, errors_in_summary;
    bool has_summary;
};

struct cg_logged_finding {
    struct cg_details details; /* as the first process logged it */
    uint64_t count;
    uint64_t duplicate_index; /* how many findings with the same merge key its process logged before it */
    bool suppressed;
    CG_VECTOR(const struct cg_logged_process *) processes;
};

/* Something that is wrong with a run, other than a finding. */
struct cg_log_problem {
    const char *text;
    bool fails_run; /* otherwise the logs are only incomplete */
};

struct cg_unused_rule {
    const char *text;
    size_t summaries; /* how many summaries list the rule as unused */
};

/* Starts as all zeros. The caller may then load `suppressions`. */
struct cg_logs {
    struct cg_suppressions suppressions;
    CG_VECTOR(struct cg_logged_process *) processes;
    CG_VECTOR(struct cg_logged_finding *) findings;
    CG_VECTOR(struct cg_log_problem) problems;
    CG_VECTOR(struct cg_unchecked_kernel) unchecked;
    CG_VECTOR(const char *) opaque_pools;
    CG_VECTOR(struct cg_unused_rule) unused_rules;
    size_t summaries_with_rules;
    bool seeks_match, has_match; /* whether require=access wants a launch that kernel_name selects, and got one */
    struct cg_totals totals;
    struct cg_coverage coverage; /* its lists are set by cg_logs_finish */
    struct cg_map index;         /* one index for all the lists above; each key is hashed with its list */
    CG_VECTOR(void *) owned;
    bool out_of_memory;
};

enum cg_log_result { CG_LOG_READ, CG_LOG_UNREADABLE, CG_LOG_FOREIGN /* it isn't a log at all */ };

/* Merges one log. Unless it was read, `error` has the cause. */
enum cg_log_result cg_logs_read(struct cg_logs *logs, const char *name, FILE *file, struct cg_text *error);
/* Call this after the last file. It notes the processes whose logs are incomplete, and drops suppressed findings. */
void cg_logs_finish(struct cg_logs *logs);
void cg_logs_free(struct cg_logs *logs);

/* Merges one record of the log `name`, a string from cg_logs_keep. Returns false if its type is unknown to us. */
bool cg_logs_add(struct cg_logs *logs, const char *name, const json_object *record);
/* Returns a copy that lasts as long as the logs. It is NULL for NULL, and when out of memory. */
const char *cg_logs_keep(struct cg_logs *logs, const char *string);
/* Adds `problem` to the list of problems, and frees it. */
void cg_logs_flag(struct cg_logs *logs, bool fails_run, struct cg_text *problem);
