#include "libguard/report/report.h"

#include "libguard/report/coverage.h"
#include "libguard/report/journal.h"
#include "libguard/report/output.h"
#include "libguard/report/record_text.h"
#include "libguard/report/source_line.h"
#include "libguard/report/status_file.h"
#include "libguard/report/timeline.h"

#include <errno.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CG_THREAD_LOCAL volatile bool wants_lock;

static struct {
    const struct cg_options *options;
    struct cg_suppressions suppressions;
    void (*_Atomic observer)(const struct cudaguard_finding *);
    struct cg_ledger ledger, parents_ledger;
    struct cg_journal journal;
    bool started, finished, forked, failed;
    _Atomic bool wants_stop;
} report;

/* The program's errno is put back, and a cancellation, which writing would act on, waits until the lock is free. */
struct visit {
    int error, cancel_state;
};

static struct visit enter(void)
{
    struct visit visit = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit.cancel_state);
    wants_lock = true;
    pthread_mutex_lock(&lock);
    return visit;
}

static void leave(struct visit visit)
{
    pthread_mutex_unlock(&lock);
    wants_lock = false;
    pthread_setcancelstate(visit.cancel_state, NULL);
    errno = visit.error;
}

bool cg_report_configure(const struct cg_options *options, struct cg_text *error)
{
    struct visit visit = enter();
    report.options = report.journal.options = options;
    cg_output_configure(options);
    cg_suppressions_free(&report.suppressions);
    bool good = !options->suppressions || cg_suppressions_load(&report.suppressions, options->suppressions, error);
    leave(visit);
    return good;
}

void cg_report_start(void)
{
    struct visit visit = enter();
    bool first = !report.started;
    report.started = true;
    if (first)
        cg_journal_start(&report.journal);
    leave(visit);
    if (first && cg_timeline_start())
        cg_notice(1, "a profiler is attached: its timings include cudaguard's checks, whose sweeps and findings are in "
                     "the NVTX domain 'cudaguard'");
    errno = visit.error;
}

static CG_PRINTF(1) void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    cg_journal_notice(format, arguments);
    va_end(arguments);
}

void cg_notice(unsigned verbosity, const char *format, ...)
{
    if (!report.options || report.options->verbosity < verbosity)
        return;
    struct visit visit = enter();
    va_list arguments;
    va_start(arguments, format);
    if (report.started || !report.forked)
        cg_journal_notice(format, arguments);
    va_end(arguments);
    leave(visit);
}

/* Each damaged buffer is a finding. A rule may tell apart what would be merged, and must not hide the other part. */
static uint64_t key_in_process(const struct cg_finding_record *record, bool suppressed)
{
    uint64_t key = cg_key_with(cg_record_key(record), suppressed);
    if (!cg_record_is_from(record, CG_DETECTOR_CANARY))
        return key;
    return cg_key_with(cg_key_with(key, record->allocation.address), record->allocation.size);
}

static void publish(struct cg_sighting *sighting, uint32_t id)
{
    struct cg_finding_record *record = &sighting->record;
    struct cg_style style = cg_output_style();
    struct cg_text text = {0};
    style.color = false;
    record->source = cg_record_own(record, cg_source_line(style.folder, record->file, record->line));
    cg_record_text(&text, &style, record);
    const char *kept_text = cg_record_own(record, text.data);
    sighting->published = (struct cudaguard_finding){.severity = cg_record_severity(record),
                                                     .kind = record->kind,
                                                     .detector = record->detector,
                                                     .access = record->access,
                                                     .space = record->space,
                                                     .kernel = record->kernel,
                                                     .api = record->api,
                                                     .file = record->file,
                                                     .buffer_name = record->allocation.name,
                                                     .text = kept_text ? kept_text : record->kind,
                                                     .address = record->address,
                                                     .size = record->size,
                                                     .buffer_address = record->allocation.address,
                                                     .buffer_size = record->allocation.size,
                                                     .offset = cg_record_offset(record),
                                                     .line = record->line,
                                                     .id = id};
}

/*
 * Counts occurrences of `entry`. `fresh` has the details of the newest, which the entry may take; it is NULL for a bare
 * count. Returns the sighting if this is a new finding, and there was the memory to keep it.
 */
static const struct cg_sighting *occur(struct cg_merged_finding *entry, struct cg_finding_record *fresh, uint64_t count)
{
    const struct cg_finding_record *record = fresh ? fresh : &entry->latest->record;
    enum cg_merge_result outcome = cg_ledger_count(&report.ledger, entry, record, count);
    bool wanted = outcome != CG_OUTCOME_QUIET || (!entry->latest && !entry->suppressed);
    if (fresh && wanted && entry->handle)
        cg_ledger_keep(entry, fresh);
    if (outcome == CG_OUTCOME_QUIET)
        return NULL;

    struct cg_sighting *sighting = entry->latest;
    if (sighting)
        record = &sighting->record;
    if (sighting && !sighting->published.id)
        publish(sighting, entry->id);
    cg_ledger_list(&report.ledger, sighting ? &sighting->published : NULL, record->warning);
    if (outcome == CG_OUTCOME_RELIST)
        return NULL;
    entry->printed = cg_journal_finding(&report.journal, record, entry->id);
    if (!record->warning && (report.options->halt_on_error || report.options->abort_on_error))
        report.wants_stop = true;
    return sighting;
}

/* A profiler and a debugger's breakpoint may each take their time, so they are told with the lock free. */
static void announce(const struct cg_sighting *sighting)
{
    if (!sighting)
        return;
    cg_timeline_mark(sighting->published.text, sighting->record.warning);
    if (report.observer)
        report.observer(&sighting->published);
}

cg_finding_handle cg_report_finding(const struct cg_finding *finding)
{
    int error = errno;
    struct cg_finding_record record;
    cg_record_describe(&record, finding);

    struct visit visit = enter();
    /* With no memory for an entry, the finding is reported all the same, and only its repeats aren't merged. */
    struct cg_merged_finding unlisted = {.suppressed = cg_suppressions_apply(&report.suppressions, &record)};
    struct cg_merged_finding *entry =
        cg_ledger_entry(&report.ledger, key_in_process(&record, unlisted.suppressed), unlisted.suppressed);
    const struct cg_sighting *news = occur(entry ? entry : &unlisted, &record, 1);
    leave(visit);

    cg_record_free(&record);
    announce(news);
    errno = error;
    return entry ? entry->handle : 0;
}

void cg_report_repeats(cg_finding_handle finding, uint64_t count)
{
    struct visit visit = enter();
    struct cg_merged_finding *entry = cg_ledger_entry_of(&report.ledger, finding);
    const struct cg_sighting *news = entry && entry->latest && count ? occur(entry, NULL, count) : NULL;
    leave(visit);
    announce(news);
}

bool cg_report_wants_stop(void)
{
    return report.wants_stop;
}

static size_t read_count(const size_t *count)
{
    struct visit visit = enter();
    size_t value = *count;
    cg_ledger_note_read(&report.ledger);
    leave(visit);
    return value;
}

size_t cg_report_error_count(void)
{
    return read_count(&report.ledger.listed_errors);
}

size_t cg_report_finding_count(void)
{
    return read_count(&report.ledger.listed_findings);
}

const struct cudaguard_finding *cg_report_get_finding(size_t index)
{
    struct visit visit = enter();
    const struct cudaguard_finding *finding =
        index < report.ledger.listed.count ? report.ledger.listed.items[index] : NULL;
    leave(visit);
    return finding;
}

bool cg_report_expect(const char *kind)
{
    int index = kind ? cg_kind_of_word(kind) : -1;
    bool known = !kind || index >= 0;
    struct visit visit = enter();
    if (!known)
        say("cudaguard_expect: '%s' is not a kind of finding", kind);
    bool added = known && cg_ledger_expect(&report.ledger, index);
    leave(visit);
    return added;
}

static void fail_run(void)
{
    if (!report.failed)
        cg_output_status(CG_STATUS_FAIL);
    report.failed = true;
}

static size_t end_expectations(void)
{
    CG_VECTOR_EACH (expectation, &report.ledger.expectations) {
        if (!cg_expectation_met(expectation)) {
            say("a finding was expected (%s), and none came",
                expectation->kind < 0 ? "of any kind" : cg_kind_words[expectation->kind]);
            fail_run();
        }
    }
    return cg_ledger_end_expectations(&report.ledger);
}

size_t cg_report_end_expectations(void)
{
    struct visit visit = enter();
    size_t unmet = end_expectations();
    leave(visit);
    return unmet;
}

void cg_report_observe(void (*observer)(const struct cudaguard_finding *finding))
{
    report.observer = observer;
}

static void sum_up(const struct cg_coverage *coverage)
{
    end_expectations();
    if (!report.started)
        return;
    struct cg_summary summary = {&report.ledger, &report.suppressions, coverage, 0};
    if (report.options->require & CG_REQUIRE_ACCESS)
        summary.required_but_unchecked = cg_coverage_shortfall(coverage);
    if (summary.required_but_unchecked)
        fail_run();
    cg_journal_summary(&report.journal, &summary);
    cg_output_status(CG_STATUS_DONE);
}

/* error_exitcode=0 is about errors. A requirement or an expectation was asked for, and still fails the run. */
static int exit_status(int status)
{
    int replacement = (int)report.options->error_exitcode;
    if ((status & 0xFF) != 0)
        return status;
    if (report.failed)
        return replacement ? replacement : EXIT_FAILURE;
    return report.ledger.totals.errors && replacement ? replacement : status;
}

int cg_report_finish(const struct cg_coverage *coverage, int status)
{
    if (!report.options)
        return status;
    /* A signal handler has called exit in the middle of a report. The summary is lost, but the process must end. */
    if (wants_lock)
        return exit_status(status);
    struct visit visit = enter();
    if (!report.finished)
        sum_up(coverage ? coverage : &(struct cg_coverage){0});
    report.finished = true;
    status = exit_status(status);
    leave(visit);
    return status;
}

void cg_report_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void cg_report_after_fork(bool in_child)
{
    if (in_child) {
        /* Not freed: the program may hold pointers into it, and freeing would copy its pages. */
        if (report.ledger.entries.count || report.ledger.expectations.count)
            report.parents_ledger = report.ledger;
        report.ledger = (struct cg_ledger){0};
        report.journal = (struct cg_journal){.options = report.options};
        report.started = report.finished = report.failed = false;
        report.wants_stop = false;
        report.forked = true;
        CG_VECTOR_EACH (rule, &report.suppressions.rules)
            rule->used = false;
        cg_timeline_stop();
    }
    pthread_mutex_unlock(&lock);
}
