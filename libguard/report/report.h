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

/* Loads suppressions and the like. `options` must outlast the report. False, with the cause in `error`, stops the run
 * as a usage error. */
bool cg_report_configure(const struct cg_options *options, struct cg_text *error);
/* At the first use of CUDA, with no lock held: opens the logs and writes the start record. */
void cg_report_start(void);

/* Stands for a finding in later calls. 0 is none. */
typedef uint32_t cg_finding_handle;

/* Copies what it needs. A repeat of an earlier finding is merged into that one, and returns its handle. */
cg_finding_handle cg_report_finding(const struct cg_finding *finding);
/* Further occurrences, as counted on the device. */
void cg_report_repeats(cg_finding_handle finding, uint64_t count);
/* True once an error has come under halt_on_error or abort_on_error. The caller then sums up and ends the process. */
bool cg_report_wants_stop(void);

/* One line that starts with "cudaguard: ", shown at `verbosity` and above. */
void cg_notice(unsigned verbosity, const char *format, ...) CG_PRINTF(2);

/* Writes the summary, once. Returns what the process should exit with, given the program's own status. If CUDA was
 * never used it writes no summary, and only an unmet expectation changes the status. */
int cg_report_finish(const struct cg_coverage *coverage, int status);

/* What cudaguard.h offers under like names. `kind` is NULL for any. */
size_t cg_report_error_count(void);
size_t cg_report_finding_count(void);
const struct cudaguard_finding *cg_report_get_finding(size_t index);
bool cg_report_expect(const char *kind);
size_t cg_report_end_expectations(void);
/* `observer` is called after each new finding is logged, without the report's lock. */
void cg_report_observe(void (*observer)(const struct cudaguard_finding *finding));

/* Around fork. The child starts afresh: it has no findings, and writes nothing unless it calls cg_report_start. */
void cg_report_before_fork(void);
void cg_report_after_fork(bool in_child);
