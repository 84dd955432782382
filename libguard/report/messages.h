/* Composes what a process writes, as text and as JSON: its start, each new finding, notices and its summary. The caller
 * holds the report's lock. */
#pragma once

#include "libguard/options/options.h"
#include "libguard/report/merger.h"
#include "libguard/report/suppressions.h"

#include <stdarg.h>

struct cg_messages {
    const struct cg_options *options;
    uint64_t printed_errors, printed_warnings, unprinted; /* two limits, so warnings can't crowd errors out */
    bool hinted, told_launcher; /* whether we have suggested -lineinfo, and put an error in the status file */
    bool is_member;             /* the launcher's summary of the job stands for this process's */
};

struct cg_summary {
    const struct cg_merger *merger;
    const struct cg_suppressions *suppressions;
    const struct cg_coverage *coverage;
    uint64_t required_but_unchecked; /* launches that fail require=access */
    uint64_t required_but_degraded;  /* contexts that fail it */
    bool fails_for_no_match;         /* require=access fails, since kernel_name selected no launch */
};

void cg_messages_start(const struct cg_messages *messages);
/* Makes this process, which has started, a member of the launcher's job, if there is one. */
void cg_messages_join_job(struct cg_messages *messages);
/* Logs a new finding. `report` is its plain text for the job's log, or NULL. Returns true if it was printed too, which
 * print_limit may prevent. */
bool cg_messages_finding(struct cg_messages *messages, const struct cg_details *details, uint32_t id,
                         const char *report);
void cg_messages_notice(const char *format, va_list arguments);
void cg_messages_summary(const struct cg_messages *messages, const struct cg_summary *summary);
/* Allocates nothing. */
void cg_messages_short_summary(const struct cg_messages *messages, const struct cg_totals *totals);
