/* What a process writes: its start, each new finding and its summary, as text and as JSON. The caller locks. */
#pragma once

#include "libguard/report/ledger.h"
#include "libguard/report/report.h"
#include "libguard/report/suppressions.h"

#include <stdarg.h>

struct cg_journal {
    const struct cg_options *options;
    uint64_t printed_errors, printed_warnings, unprinted; /* limited apart, so that warnings can't crowd errors out */
    bool hinted, told_launcher;
};

struct cg_summary {
    const struct cg_ledger *ledger;
    const struct cg_suppressions *suppressions;
    const struct cg_coverage *coverage;
    uint64_t required_but_unchecked; /* launches that fail require=access */
};

void cg_journal_start(const struct cg_journal *journal);
/* True if it was printed too. */
bool cg_journal_finding(struct cg_journal *journal, const struct cg_finding_record *record, uint32_t id);
void cg_journal_notice(const char *format, va_list arguments);
void cg_journal_summary(const struct cg_journal *journal, const struct cg_summary *summary);
