#include "shim/launcher/job.h"

#include "libguard/report/details_text.h"
#include "libguard/report/job_log.h"
#include "libguard/report/output.h"
#include "shim/launcher/report_formats.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_FINDINGS_LISTED = 10 };

struct cg_shared_file cg_job_open(const struct cg_options *options)
{
    struct cg_shared_file log = {.descriptor = -1};
    char place[24];
    snprintf(place, sizeof place, "%" PRIu64, cg_job_place());
    unsetenv(CG_JOB_LOG_VARIABLE);
    if (options->child_errors && cg_shared_file_create(&log) && setenv(CG_JOB_PLACE_VARIABLE, place, 1) == 0)
        setenv(CG_JOB_LOG_VARIABLE, log.path, 1);
    return log;
}

static void pass_on(FILE *records)
{
    char *line = NULL;
    size_t capacity = 0;
    rewind(records);
    for (ssize_t length; cg_job_has_log() && (length = getline(&line, &capacity, records)) > 0;)
        cg_job_append(line, (size_t)length);
    free(line);
}

static void add_findings(struct cg_text *text, struct cg_style style, const struct cg_logs *logs)
{
    size_t count = logs->findings.count, shown = style.whole ? count : cg_min(count, MAX_FINDINGS_LISTED);
    style.color = false;
    for (size_t i = 0; i < shown; i++) {
        cg_text_add(text, "  ");
        cg_details_title(text, &style, &logs->findings.items[i]->details);
        cg_text_add(text, "\n    ");
        cg_add_sightings(text, &style, logs->findings.items[i]);
    }
    if (shown < count)
        cg_text_printf(text, "  and %zu more (verbosity=2 shows them)\n", count - shown);
}

/* A test runner captures a finding's report and shows it later, which it can't do if its process ends first. */
static void add_lost_reports(struct cg_text *text, const struct cg_style *style, const struct cg_logs *logs,
                             const struct cg_options *options)
{
    size_t printed = 0;
    CG_VECTOR_EACH (each, &logs->findings) {
        const struct cg_logged_finding *finding = *each;
        bool ended_early = options->halt_on_error || options->abort_on_error ||
                           (finding->processes.count && !finding->processes.items[0]->has_summary);
        if (finding->details.test && ended_early && !options->log_file && printed++ < options->print_limit)
            cg_details_text(text, style, &finding->details);
    }
}

static void add_summary(struct cg_text *text, const struct cg_logs *logs, const struct cg_run_status *reported,
                        const struct cg_options *options)
{
    struct cg_style style = cg_output_style();
    bool fails = logs->totals.errors;
    add_lost_reports(text, &style, logs, options);
    CG_VECTOR_EACH (problem, &logs->problems) {
        if (!problem->fails_run)
            continue;
        fails = true;
        cg_add_prefix(text, &style);
        cg_text_printf(text, "%s\n", problem->text);
    }
    if (!fails && !options->verbosity)
        return;
    cg_add_merged_summary(text, &style, logs);
    if (reported->cut_short.count || reported->running.count)
        cg_text_printf(text, "  %zu of them wrote no summary, so their launches and buffers aren't counted.\n",
                       reported->cut_short.count + reported->running.count);
    if (options->kernel_name && !cg_coverage_selected(&logs->coverage))
        cg_text_add(text, "  No launch matched kernel_name.\n");
    add_findings(text, style, logs);
}

void cg_job_close(struct cg_shared_file *log, const struct cg_run_status *reported, const struct cg_options *options,
                  struct cg_text *text)
{
    FILE *records = log->descriptor >= 0 ? fdopen(log->descriptor, "r") : NULL;
    if (records) {
        struct cg_logs logs = {0};
        struct cg_text error = {0};
        rewind(records);
        /* The log's name starts each sentence about a process that missed a requirement. */
        if (reported->owes_summary && cg_logs_read(&logs, "in this job", records, &error) == CG_LOG_READ) {
            logs.seeks_match = false; /* the launcher judges that from the status file */
            cg_logs_finish(&logs);
            add_summary(text, &logs, reported, options);
        } else if (reported->owes_summary) {
            cg_text_printf(text, CG_PREFIX "warning: the job has no summary: %s\n", cg_text_string(&error));
        }
        pass_on(records);
        cg_logs_free(&logs);
        cg_text_free(&error);
        fclose(records);
        log->descriptor = -1;
    }
    cg_shared_file_remove(log);
}
