/*
 * The one place that merges, suppresses, prints and logs findings, and decides the exit status. Thread-safe. It never
 * calls the driver or the loader's main lock after cg_report_start, so callers may hold locks of their own.
 */
#pragma once

#include "libguard/include/cudaguard.h"
#include "libguard/options/options.h"
#include "libguard/report/finding.h"
#include "libguard/report/timeline.h"
#include "libguard/report/totals.h"

/* Applies the options, which must outlast the report, and loads the suppressions. On failure `error` has the cause, and
 * the caller ends the run as a usage error. */
bool cg_report_configure(const struct cg_options *options, struct cg_text *error);
/* Opens the logs and writes the JSON log's first line. Call it at the first use of CUDA, with no lock held. */
void cg_report_start(void);

/* Identifies a reported finding in later calls. 0 is none. */
typedef uint32_t cg_finding_handle;

/* Reports a finding, and copies what it needs. A repeat is merged into the earlier finding, and gets its handle. */
cg_finding_handle cg_report_finding(const struct cg_finding *finding);
/* Adds `count` further occurrences of a finding, which the device counted. */
void cg_report_repeats(cg_finding_handle finding, uint64_t count);
/* Whether an error was reported under halt_on_error or abort_on_error. The caller then ends the process. */
bool cg_report_wants_stop(void);

/* Notes a launch that kernel_name and kernel_name_exclude let through, so that the launcher can judge require=access
 * even if the process never writes its summary. It needs only each kernel's first launch, and its first unchecked one.
 */
void cg_report_selected_launch(bool checked);

/* Prints one line that starts with "cudaguard: ", if the verbosity option is at least `verbosity`. */
void cg_notice(unsigned verbosity, const char *format, ...) CG_PRINTF(2);

/* Writes the summary, once. Returns what the process should exit with, given the program's own status. If CUDA was
 * never used it writes no summary, and only an unmet expectation changes the status. */
int cg_report_finish(const struct cg_coverage *coverage, int status);
/* The same in a signal handler that may have interrupted us or malloc: it writes one line, without locks or memory. */
int cg_report_abandon(int status);

/* These implement the functions of cudaguard.h that have similar names. A NULL `kind` expects any kind. */
size_t cg_report_error_count(void);
size_t cg_report_finding_count(void);
const struct cudaguard_finding *cg_report_get_finding(size_t index);
bool cg_report_expect(const char *kind);
size_t cg_report_end_expectations(void);
size_t cg_report_drop_expectations(void);
void cg_report_name_test(const char *name);
/* `observer` is called after each new finding is logged, without the report's lock. */
void cg_report_observe(void (*observer)(const struct cudaguard_finding *finding));

/* These hold the lock across fork. The child has no findings, and writes nothing unless it calls cg_report_start. */
void cg_report_before_fork(void);
void cg_report_after_fork(bool in_child);
