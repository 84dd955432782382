#include "libguard/report/report.h"

#include "libguard/report/coverage.h"
#include "libguard/report/details_text.h"
#include "libguard/report/job_log.h"
#include "libguard/report/messages.h"
#include "libguard/report/output.h"
#include "libguard/report/source_line.h"
#include "libguard/report/status_file.h"
#include "libguard/support/file.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TEST_VARIABLE "CUDAGUARD_TEST_NAME"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CG_THREAD_LOCAL volatile bool wants_lock; /* this thread holds the lock, or waits for it */

static struct {
    const struct cg_options *options;
    struct cg_suppressions suppressions;
    void (*_Atomic observer)(const struct cudaguard_finding *);
    struct cg_merger merger, parents_merger;
    struct cg_messages messages;
    char *test;      /* the running test's name, or NULL */
    bool runs_tests; /* this process has called cudaguard_name_test */
    bool is_rank;    /* one that was started below the launcher */
    bool started, finished, forked, failed, matched;
    _Atomic bool wants_stop;
} report;

/* What enter() saves and leave() restores around the lock. The program must not see its errno change. Writing is a
 * cancellation point, so cancellation is put off, or a cancelled thread would leave the lock held. */
struct saved_state {
    int error, cancel_state;
};

static struct saved_state enter(void)
{
    struct saved_state saved = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
    wants_lock = true;
    pthread_mutex_lock(&lock);
    return saved;
}

static void leave(struct saved_state saved)
{
    pthread_mutex_unlock(&lock);
    wants_lock = false;
    pthread_setcancelstate(saved.cancel_state, NULL);
    errno = saved.error;
}

static void set_test(const char *name)
{
    free(report.test);
    report.test = name && *name ? strdup(name) : NULL;
}

bool cg_report_configure(const struct cg_options *options, struct cg_text *error)
{
    struct saved_state saved = enter();
    report.options = report.messages.options = options;
    cg_output_configure(options);
    cg_status_configure();
    cg_job_configure();
    if (!report.runs_tests)
        set_test(secure_getenv(TEST_VARIABLE));
    cg_suppressions_free(&report.suppressions);
    bool good =
        !options->suppressions || cg_suppressions_load_for_run(&report.suppressions, options->suppressions, error);
    leave(saved);
    return good;
}

void cg_report_start(void)
{
    struct saved_state saved = enter();
    bool first = !report.started;
    report.started = true;
    if (first) {
        cg_messages_start(&report.messages);
        report.is_rank = cg_job_has_own_rank();
        if (report.is_rank || report.runs_tests)
            cg_messages_join_job(&report.messages);
    }
    leave(saved);
    if (first && cg_timeline_start())
        cg_notice(1, "a profiler is attached: its timings include cudaguard's checks, whose sweeps and findings are in "
                     "the NVTX domain 'cudaguard'");
    errno = saved.error;
}

static CG_PRINTF(1) void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    cg_messages_notice(format, arguments);
    va_end(arguments);
}

void cg_notice(unsigned verbosity, const char *format, ...)
{
    if (!report.options || report.options->verbosity < verbosity)
        return;
    struct saved_state saved = enter();
    va_list arguments;
    va_start(arguments, format);
    if (report.started || !report.forked)
        cg_messages_notice(format, arguments);
    va_end(arguments);
    leave(saved);
}

/* Returns the key by which this process merges findings. Canary findings are kept apart by their buffer. Suppressed
 * ones are kept apart from the rest, or a rule that matches one occurrence would hide the others. */
static uint64_t key_in_process(const struct cg_details *details, bool suppressed)
{
    uint64_t key = cg_key_with(cg_details_key(details), suppressed);
    if (!cg_details_is_from(details, CG_DETECTOR_CANARY))
        return key;
    return cg_key_with(cg_key_with(key, details->allocation.address), details->allocation.size);
}

/* Fills in the form of a finding that the program can read through cudaguard.h. */
static void publish(struct cg_occurrence *occurrence, uint32_t id)
{
    struct cg_details *details = &occurrence->details;
    struct cg_style style = cg_output_style();
    struct cg_text text = {0};
    style.color = false;
    details->source = cg_details_own(details, cg_source_line(style.folder, details->file, details->line));
    cg_details_text(&text, &style, details);
    const char *kept_text = cg_details_own(details, text.data);
    occurrence->published = (struct cudaguard_finding){.severity = cg_details_severity(details),
                                                       .kind = details->kind,
                                                       .detector = details->detector,
                                                       .access = details->access,
                                                       .space = details->space,
                                                       .kernel = details->kernel,
                                                       .api = details->api,
                                                       .file = details->file,
                                                       .buffer_name = details->allocation.name,
                                                       .text = kept_text ? kept_text : details->kind,
                                                       .address = details->address,
                                                       .size = details->size,
                                                       .buffer_address = details->allocation.address,
                                                       .buffer_size = details->allocation.size,
                                                       .offset = cg_details_offset(details),
                                                       .line = details->line,
                                                       .id = id,
                                                       .test = details->test,
                                                       .argument = details->argument};
}

/* Counts occurrences of `entry`, and writes the finding if it is new. `newest` has the details of the last of them,
 * which the entry may take over, or is NULL. Returns the occurrence if the finding is new and there was memory for
 * it. */
static const struct cg_occurrence *count_occurrences(struct cg_merged_finding *entry, struct cg_details *newest,
                                                     uint64_t count)
{
    const struct cg_details *details = newest ? newest : &entry->latest->details;
    enum cg_merge_result result = cg_merger_count(&report.merger, entry, details, count);
    bool wanted = result != CG_MERGE_QUIET || (!entry->latest && !entry->suppressed);
    if (newest && wanted && entry->handle)
        cg_merger_keep(entry, newest);
    if (result == CG_MERGE_QUIET)
        return NULL;

    struct cg_occurrence *occurrence = entry->latest;
    if (occurrence)
        details = &occurrence->details;
    if (occurrence && !occurrence->published.id)
        publish(occurrence, entry->id);
    cg_merger_list(&report.merger, occurrence ? &occurrence->published : NULL, details->warning);
    if (result == CG_MERGE_RELIST)
        return NULL;
    entry->printed =
        cg_messages_finding(&report.messages, details, entry->id, occurrence ? occurrence->published.text : NULL);
    if (!details->warning && (report.options->halt_on_error || report.options->abort_on_error))
        report.wants_stop = true;
    return occurrence;
}

/* Tells the profiler and the observer of a new finding. Either may block for long, so the lock isn't held. */
static void announce(const struct cg_occurrence *occurrence)
{
    if (!occurrence)
        return;
    cg_timeline_mark(occurrence->published.text, occurrence->details.warning);
    if (report.observer)
        report.observer(&occurrence->published);
}

cg_finding_handle cg_report_finding(const struct cg_finding *finding)
{
    int error = errno;
    struct cg_details details;
    cg_details_of(&details, finding);

    struct saved_state saved = enter();
    details.test = cg_details_copy(&details, report.test);
    /* With no memory for an entry, the finding is reported all the same, and only its repeats aren't merged. */
    struct cg_merged_finding unlisted = {.suppressed = cg_suppressions_apply(&report.suppressions, &details)};
    struct cg_merged_finding *entry =
        cg_merger_entry(&report.merger, key_in_process(&details, unlisted.suppressed), unlisted.suppressed);
    const struct cg_occurrence *reported = count_occurrences(entry ? entry : &unlisted, &details, 1);
    leave(saved);

    cg_details_free(&details);
    announce(reported);
    errno = error;
    return entry ? entry->handle : 0;
}

void cg_report_repeats(cg_finding_handle finding, uint64_t count)
{
    struct saved_state saved = enter();
    struct cg_merged_finding *entry = cg_merger_entry_of(&report.merger, finding);
    const struct cg_occurrence *reported =
        entry && entry->latest && count ? count_occurrences(entry, NULL, count) : NULL;
    leave(saved);
    announce(reported);
}

bool cg_report_wants_stop(void)
{
    return report.wants_stop;
}

static size_t read_count(const size_t *count)
{
    struct saved_state saved = enter();
    size_t value = *count;
    cg_merger_note_read(&report.merger);
    leave(saved);
    return value;
}

size_t cg_report_error_count(void)
{
    return read_count(&report.merger.listed_errors);
}

size_t cg_report_finding_count(void)
{
    return read_count(&report.merger.listed_findings);
}

const struct cudaguard_finding *cg_report_get_finding(size_t index)
{
    struct saved_state saved = enter();
    const struct cudaguard_finding *finding =
        index < report.merger.listed.count ? report.merger.listed.items[index] : NULL;
    leave(saved);
    return finding;
}

bool cg_report_expect(const char *kind)
{
    int index = kind ? cg_kind_of_word(kind) : -1;
    bool known = !kind || index >= 0;
    struct saved_state saved = enter();
    if (!known)
        say("cudaguard_expect: '%s' is not a kind of finding", kind);
    bool added = known && cg_merger_expect(&report.merger, index);
    leave(saved);
    return added;
}

static void fail_run(void)
{
    if (!report.failed)
        cg_status_tell(CG_STATUS_FAIL);
    report.failed = true;
}

static void note_match(void)
{
    if (!report.matched && cg_options_require_match(report.options))
        cg_status_tell(CG_STATUS_MATCH);
    report.matched = true;
}

void cg_report_selected_launch(bool checked)
{
    struct saved_state saved = enter();
    note_match();
    if (!checked && report.options->require & CG_REQUIRE_ACCESS)
        fail_run();
    leave(saved);
}

static size_t end_expectations(void)
{
    CG_VECTOR_EACH (expectation, &report.merger.expectations) {
        if (!cg_expectation_met(expectation)) {
            say("a finding was expected (%s), and none came",
                expectation->kind < 0 ? "of any kind" : cg_kind_words[expectation->kind]);
            fail_run();
        }
    }
    size_t unmet = cg_merger_end_expectations(&report.merger);
    report.merger.totals.unmet_expectations += unmet;
    return unmet;
}

size_t cg_report_end_expectations(void)
{
    struct saved_state saved = enter();
    size_t unmet = end_expectations();
    leave(saved);
    return unmet;
}

size_t cg_report_drop_expectations(void)
{
    struct saved_state saved = enter();
    size_t unmet = cg_merger_end_expectations(&report.merger);
    leave(saved);
    return unmet;
}

void cg_report_name_test(const char *name)
{
    struct saved_state saved = enter();
    set_test(name);
    report.runs_tests = true;
    if (report.started)
        cg_messages_join_job(&report.messages);
    leave(saved);
}

void cg_report_observe(void (*observer)(const struct cudaguard_finding *finding))
{
    report.observer = observer;
}

static bool parent_is_guarded(void)
{
    char path[32];
    struct cg_text maps = {0};
    snprintf(path, sizeof path, "/proc/%d/maps", getppid());
    cg_read_file(path, SIZE_MAX, &maps);
    bool is_guarded = strstr(cg_text_string(&maps), "/libcudaguard.so");
    cg_text_free(&maps);
    return is_guarded;
}

/* In a run of several processes, the kernels that kernel_name selects may all be launched by the others. */
static bool is_whole_run(void)
{
    return !cg_status_has_launcher() && cg_output_style().rank < 0 && !parent_is_guarded();
}

static void sum_up(const struct cg_coverage *coverage)
{
    end_expectations();
    if (!report.started)
        return;
    struct cg_summary summary = {.merger = &report.merger, .suppressions = &report.suppressions, .coverage = coverage};
    if (report.options->require & CG_REQUIRE_ACCESS) {
        summary.required_but_unchecked = cg_coverage_shortfall(coverage);
        summary.required_but_degraded = coverage->degraded_contexts;
    }
    if (cg_coverage_selected(coverage))
        note_match();
    else if (cg_options_require_match(report.options))
        summary.fails_for_no_match = coverage->launches && is_whole_run();
    if (summary.required_but_unchecked || summary.required_but_degraded || summary.fails_for_no_match)
        fail_run();
    cg_messages_summary(&report.messages, &summary);
    cg_status_tell(CG_STATUS_DONE);
}

/* error_exitcode=0 only stops errors from failing the run. An unmet requirement or expectation still fails it. */
static int exit_status(int status)
{
    int replacement = (int)report.options->error_exitcode;
    /* torchrun and mpirun end every rank when one fails. So a rank keeps its status, and the launcher fails the run. */
    if ((status & 0xFF) != 0 || (report.is_rank && !report.wants_stop && cg_job_log_is_whole()))
        return status;
    if (report.failed)
        return replacement ? replacement : EXIT_FAILURE;
    return report.merger.totals.errors && replacement ? replacement : status;
}

int cg_report_abandon(int status)
{
    if (report.started && !report.finished)
        cg_messages_short_summary(&report.messages, &report.merger.totals);
    report.finished = true;
    return exit_status(status);
}

int cg_report_finish(const struct cg_coverage *coverage, int status)
{
    if (!report.options)
        return status;
    /* If this thread is inside the lock, a signal handler has called exit. */
    if (wants_lock)
        return cg_report_abandon(status);
    struct saved_state saved = enter();
    if (!report.finished)
        sum_up(coverage ? coverage : &(struct cg_coverage){0});
    report.finished = true;
    status = exit_status(status);
    leave(saved);
    return status;
}

void cg_report_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void cg_report_after_fork(bool in_child)
{
    if (in_child) {
        /* The parent's findings aren't freed: the program may point into them, and freeing would copy their pages. */
        if (report.merger.entries.count || report.merger.expectations.count)
            report.parents_merger = report.merger;
        report.merger = (struct cg_merger){0};
        report.messages = (struct cg_messages){.options = report.options};
        report.started = report.finished = report.failed = report.matched = report.is_rank = false;
        report.wants_stop = false;
        report.forked = true;
        CG_VECTOR_EACH (rule, &report.suppressions.rules)
            rule->used = false;
        cg_timeline_stop();
    }
    pthread_mutex_unlock(&lock);
}
