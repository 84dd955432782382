/* Writes merged logs as text, in the form that a single run prints. */
#include "libguard/report/details_text.h"
#include "libguard/support/paths.h"
#include "shim/launcher/report_formats.h"

#include <inttypes.h>

enum { MAX_PROCESSES_NAMED = 8 };

static void add_process(struct cg_text *text, const struct cg_logged_process *process)
{
    if (process->rank >= 0) {
        cg_text_printf(text, "rank %ld", process->rank);
        return;
    }
    cg_add_plain(text, process->program ? cg_path_last_part(process->program) : "process");
    cg_text_printf(text, "[%" PRIu64 "]", process->pid);
}

void cg_add_sightings(struct cg_text *text, const struct cg_style *style, const struct cg_logged_finding *finding)
{
    cg_text_add(text, "  seen ");
    cg_add_count(text, finding->count, "time");
    cg_text_add(text, ", in ");
    size_t named = style->whole ? finding->processes.count : cg_min(finding->processes.count, MAX_PROCESSES_NAMED);
    for (size_t i = 0; i < named; i++) {
        cg_text_add(text, i ? ", " : "");
        add_process(text, finding->processes.items[i]);
    }
    if (named < finding->processes.count)
        cg_text_printf(text, " and %zu more", finding->processes.count - named);
    if (finding->details.test) {
        cg_text_add(text, finding->count > 1 ? ", first during " : ", during ");
        cg_add_plain(text, finding->details.test);
    }
    cg_text_add(text, "\n");
}

void cg_add_merged_finding(struct cg_text *text, const struct cg_style *style, const struct cg_logged_finding *finding)
{
    cg_details_text(text, style, &finding->details);
    cg_add_sightings(text, style, finding);
}

void cg_add_merged_summary(struct cg_text *text, const struct cg_style *style, const struct cg_logs *logs)
{
    cg_add_totals(text, style, &logs->totals, &logs->coverage);
    cg_text_add(text, "  Merged from ");
    cg_add_count(text, logs->processes.count, "process");
    cg_text_add(text, ".\n");
    cg_add_coverage_gaps(text, style, &logs->coverage);
    for (size_t i = 0; i < logs->unused_rules.count; i++) {
        if (logs->unused_rules.items[i].summaries < logs->summaries_with_rules)
            continue;
        cg_text_add(text, "  Suppression that no process used: ");
        cg_add_plain(text, logs->unused_rules.items[i].text);
        cg_text_add(text, "\n");
    }
}

void cg_add_source_path(struct cg_text *path, const struct cg_style *style, const struct cg_logged_finding *finding,
                        const char *file)
{
    struct cg_text whole = {0};
    cg_path_join(&whole, finding->processes.count ? finding->processes.items[0]->folder : NULL, file);
    if (whole.data)
        cg_path_tidy(whole.data);
    cg_text_add(path, cg_path_below(style->folder, cg_text_string(&whole)));
    path->failed |= whole.failed;
    cg_text_free(&whole);
}

void cg_format_text(struct cg_text *out, const struct cg_logs *logs, const struct cg_style *style,
                    const struct cg_options *options)
{
    size_t errors = 0, warnings = 0, printed = 0;
    bool hinted = false;
    for (size_t i = 0; i < logs->findings.count; i++) {
        const struct cg_logged_finding *finding = logs->findings.items[i];
        if ((finding->details.warning ? warnings++ : errors++) >= options->print_limit)
            continue;
        printed++;
        cg_add_merged_finding(out, style, finding);
        hinted = hinted || cg_details_hint(out, style, &finding->details);
        if (options->gen_suppressions)
            cg_suppression_offer(out, &finding->details);
    }
    for (size_t i = 0; i < logs->problems.count; i++) {
        cg_add_prefix(out, style);
        cg_text_printf(out, "%s\n", logs->problems.items[i].text);
    }
    cg_add_merged_summary(out, style, logs);
    cg_add_unused_suppressions(out, style, options->suppressions, &logs->suppressions);
    if (printed < logs->findings.count) {
        cg_text_add(out, "  Not printed: ");
        cg_add_count(out, logs->findings.count - printed, "finding");
        cg_text_printf(out, " past --print-limit=%u.\n", options->print_limit);
    }
}
