#include "libguard/report/messages.h"

#include "libguard/report/coverage.h"
#include "libguard/report/details_json.h"
#include "libguard/report/details_text.h"
#include "libguard/report/job_log.h"
#include "libguard/report/json_writer.h"
#include "libguard/report/output.h"
#include "libguard/report/status_file.h"
#include "libguard/support/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_COMMAND = 1 << 20, MAX_REPEATS_SHOWN = 10 };

/* Prints and frees `text`, or prints `essentials` if it ran out of memory. */
static void print(struct cg_text *text, const char *essentials)
{
    cg_output_text(text->failed ? essentials : cg_text_string(text));
    cg_text_free(text);
}

/* Starts a record for the JSON log and the job's. False if there is neither. */
static bool begin_record(struct cg_text *json, const char *type)
{
    if (cg_output_begin_json_line(json, type))
        return true;
    if (!cg_job_has_log())
        return false;
    long rank = cg_output_style().rank;
    cg_json_open(json, NULL, '{');
    cg_json_string(json, "type", type);
    cg_json_signed(json, "pid", getpid());
    if (rank >= 0)
        cg_json_signed(json, "rank", rank);
    return true;
}

/* Writes and frees the record. `report` is a finding's text, or NULL. */
static void end_record(const struct cg_messages *messages, struct cg_text *json, const char *type,
                       const char *essentials, const char *report)
{
    cg_job_add_record(json, report);
    if (messages->options->json_file)
        cg_output_end_json_line(json, type, essentials);
    else
        cg_text_free(json);
}

static void add_command(struct cg_text *json)
{
    struct cg_text words = {0};
    cg_read_file("/proc/self/cmdline", LONGEST_COMMAND, &words);
    cg_json_open(json, "command", '[');
    for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1)
        cg_json_string(json, NULL, words.data + at);
    cg_json_close(json, ']');
    cg_text_free(&words);
}

void cg_messages_start(const struct cg_messages *messages)
{
    cg_output_start();
    cg_status_tell(CG_STATUS_CUDA);
    if (cg_options_require_match(messages->options))
        cg_status_tell(CG_STATUS_SEEKS);
    struct cg_text json = {0};
    if (!begin_record(&json, "start"))
        return;
    cg_json_number(&json, "version", CG_LOG_VERSION);
    cg_json_string(&json, "cudaguard", CUDAGUARD_VERSION_TEXT);
    add_command(&json);
    cg_json_string(&json, "folder", cg_output_style().folder);
    cg_json_open(&json, "options", '{');
    for (size_t i = 0; i < CG_OPTION_COUNT; i++)
        cg_json_string(&json, cg_option_table[i].name, messages->options->given[i]);
    cg_json_close(&json, '}');
    char essentials[32];
    snprintf(essentials, sizeof essentials, ",\"version\":%d", CG_LOG_VERSION);
    end_record(messages, &json, "start", essentials, NULL);
}

void cg_messages_join_job(struct cg_messages *messages)
{
    if (!messages->is_member && cg_job_has_log())
        cg_status_tell(CG_STATUS_MEMBER);
    messages->is_member = cg_job_has_log();
}

static void log_finding(const struct cg_messages *messages, const struct cg_details *details, uint32_t id,
                        const char *report)
{
    struct cg_text json = {0};
    if (!begin_record(&json, "finding"))
        return;
    cg_json_number(&json, "id", id);
    cg_details_json(&json, details);
    char essentials[128];
    snprintf(essentials, sizeof essentials, ",\"id\":%u,\"severity\":\"%s\",\"kind\":\"%s\",\"detector\":\"%s\"", id,
             cg_details_severity(details), details->kind, details->detector);
    end_record(messages, &json, "finding", essentials, report);
}

/* CTest counts each line that starts with eight '=' and a capitalised word, and sorts defects by the rest of the line.
 * It would also count a report's line that holds such a word after "== ", as source may, so no other line starts so. */
static void print_ctest_defect(const struct cg_details *details)
{
    char line[96];
    snprintf(line, sizeof line, "======== %c%s%s%s\n", details->kind[0] - 'a' + 'A', details->kind + 1,
             details->access ? " " : "", details->access ? details->access : "");
    cg_output_text(line);
}

static void print_finding(struct cg_messages *messages, const struct cg_details *details)
{
    struct cg_style style = cg_output_style();
    struct cg_text text = {0};
    cg_details_text(&text, &style, details);
    if (!messages->hinted)
        messages->hinted = cg_details_hint(&text, &style, details);
    if (messages->options->gen_suppressions)
        cg_suppression_offer(&text, details);
    char essentials[160];
    snprintf(essentials, sizeof essentials, "cudaguard: %s %s, address 0x%" PRIx64 " (no memory left for details)\n",
             details->kind, cg_details_severity(details), details->address);
    print(&text, essentials);
}

/* The process may be killed at any point, so the launcher is told first, then the JSON log, and the text comes last. */
bool cg_messages_finding(struct cg_messages *messages, const struct cg_details *details, uint32_t id,
                         const char *report)
{
    if (!details->warning && !messages->told_launcher) {
        messages->told_launcher = true;
        cg_status_tell(CG_STATUS_ERROR);
    }
    log_finding(messages, details, id, report);
    if (messages->options->ctest_defects && !details->warning)
        print_ctest_defect(details);
    uint64_t *printed = details->warning ? &messages->printed_warnings : &messages->printed_errors;
    if (*printed < messages->options->print_limit) {
        ++*printed;
        print_finding(messages, details);
        return true;
    }
    if (messages->unprinted++ == 0 && *printed) {
        struct cg_style style = cg_output_style();
        struct cg_text text = {0};
        cg_add_prefix(&text, &style);
        cg_text_printf(&text, "print_limit=%u is reached; further %ss are counted, and not printed.\n",
                       messages->options->print_limit, cg_details_severity(details));
        print(&text, "");
    }
    return false;
}

void cg_messages_notice(const char *format, va_list arguments)
{
    char line[1024];
    vsnprintf(line, sizeof line - 1, format, arguments);
    struct cg_style style = cg_output_style();
    struct cg_text text = {0};
    cg_add_prefix(&text, &style);
    cg_add_plain(&text, line);
    cg_text_add(&text, "\n");
    memcpy(line + strlen(line), "\n", 2);
    print(&text, line);
}

static void add_counts_json(struct cg_text *json, const struct cg_merger *merger)
{
    cg_json_open(json, "counts", '[');
    for (size_t i = 0; i < merger->entries.count; i++) {
        const struct cg_merged_finding *entry = merger->entries.items[i];
        if (!entry->id)
            continue;
        cg_json_open(json, NULL, '{');
        cg_json_number(json, "id", entry->id);
        cg_json_number(json, "count", entry->count);
        if (entry->leaked_bytes)
            cg_json_number(json, "bytes", entry->leaked_bytes);
        cg_json_close(json, '}');
    }
    cg_json_close(json, ']');
}

static void add_unused_rules_json(struct cg_text *json, const struct cg_suppressions *suppressions)
{
    cg_json_open(json, "unused_suppressions", '[');
    for (size_t i = 0; i < suppressions->rules.count; i++) {
        const struct cg_suppression *rule = &suppressions->rules.items[i];
        if (rule->used)
            continue;
        struct cg_text text = {0};
        cg_suppression_text(&text, rule);
        cg_json_open(json, NULL, '{');
        cg_json_number(json, "line", rule->line);
        cg_json_string(json, "rule", cg_text_string(&text));
        cg_json_close(json, '}');
        cg_text_free(&text);
    }
    cg_json_close(json, ']');
}

static void log_summary(const struct cg_messages *messages, const struct cg_summary *summary)
{
    struct cg_text json = {0};
    if (!begin_record(&json, "summary"))
        return;
    const struct cg_totals *totals = &summary->merger->totals;
    char essentials[256];
    int length = snprintf(essentials, sizeof essentials,
                          ",\"errors\":%" PRIu64 ",\"warnings\":%" PRIu64 ",\"suppressed\":%" PRIu64, totals->errors,
                          totals->warnings, totals->suppressed);
    cg_text_add(&json, essentials);
    add_counts_json(&json, summary->merger);
    cg_coverage_json(&json, summary->coverage);
    if (totals->unmet_expectations)
        cg_json_number(&json, "unmet_expectations", totals->unmet_expectations);
    if (summary->required_but_unchecked)
        cg_json_number(&json, "required_but_unchecked", summary->required_but_unchecked);
    if (summary->required_but_degraded)
        cg_json_number(&json, "required_but_degraded", summary->required_but_degraded);
    if (cg_options_require_match(messages->options))
        cg_json_bool(&json, "kernel_name_matched", cg_coverage_selected(summary->coverage));
    if (messages->options->suppressions)
        add_unused_rules_json(&json, summary->suppressions);
    snprintf(essentials + length, sizeof essentials - (size_t)length,
             ",\"launches\":%" PRIu64 ",\"launches_checked\":%" PRIu64, summary->coverage->launches,
             summary->coverage->launches_checked);
    end_record(messages, &json, "summary", essentials, NULL);
}

static void add_repeat(struct cg_text *text, struct cg_style style, const struct cg_merged_finding *entry)
{
    const struct cg_details *details = &entry->latest->details;
    style.color = false;
    if (!entry->leaked_bytes) {
        cg_text_printf(text, "  %" PRIu64 " times: ", entry->count);
        cg_details_title(text, &style, details);
    } else {
        cg_text_printf(text, "  %" PRIu64 " buffers leaked, %" PRIu64 " bytes in all", entry->count,
                       entry->leaked_bytes);
        if (details->allocation.stack.count) {
            cg_text_add(text, ", allocated at ");
            cg_add_frame(text, &style, cg_user_frame(details->allocation.stack));
        }
    }
    cg_text_add(text, "\n");
}

static void add_repeats(struct cg_text *text, const struct cg_style *style, const struct cg_messages *messages,
                        const struct cg_merger *merger)
{
    size_t repeated = 0, max = style->whole ? SIZE_MAX : MAX_REPEATS_SHOWN;
    for (size_t i = 0; i < merger->entries.count; i++) {
        const struct cg_merged_finding *entry = merger->entries.items[i];
        if (entry->count > 1 && entry->latest && entry->printed && repeated++ < max)
            add_repeat(text, *style, entry);
    }
    if (repeated > max)
        cg_text_printf(text, "  and %zu more that came several times\n", repeated - max);
    if (messages->unprinted) {
        cg_text_add(text, "  Not printed: ");
        cg_add_count(text, messages->unprinted, "finding");
        cg_text_printf(text, " past print_limit=%u. json_file has no limit.\n", messages->options->print_limit);
    }
}

static void add_no_match(struct cg_text *text, const struct cg_style *style, const char *globs, bool fails)
{
    if (fails)
        cg_add_prefix(text, style);
    cg_text_add(text, fails ? "the run fails require=access: no" : "  No");
    cg_text_add(text, " launch of this process matched kernel_name=");
    cg_add_plain(text, globs);
    cg_text_add(text, "\n");
}

static void print_summary(const struct cg_messages *messages, const struct cg_summary *summary)
{
    const struct cg_totals *totals = &summary->merger->totals;
    struct cg_style style = cg_output_style();
    struct cg_text text = {0};
    cg_add_totals(&text, &style, totals, summary->coverage);
    add_repeats(&text, &style, messages, summary->merger);
    cg_add_coverage_gaps(&text, &style, summary->coverage);
    cg_add_unused_suppressions(&text, &style, messages->options->suppressions, summary->suppressions);
    if (summary->required_but_unchecked) {
        cg_add_prefix(&text, &style);
        cg_text_add(&text, "the run fails require=access: ");
        cg_add_count(&text, summary->required_but_unchecked, "launch");
        cg_text_add(&text, " had no access checks.\n");
    } else if (summary->required_but_degraded) {
        cg_add_prefix(&text, &style);
        cg_text_add(&text, "the run fails require=access: the checks stopped working.\n");
    }
    if (messages->options->kernel_name && !cg_coverage_selected(summary->coverage))
        add_no_match(&text, &style, messages->options->kernel_name, summary->fails_for_no_match);
    char essentials[96];
    snprintf(essentials, sizeof essentials, "cudaguard: %" PRIu64 " error%s (no memory left for details)\n",
             totals->errors, totals->errors == 1 ? "" : "s");
    print(&text, essentials);
}

/* Tells the launcher whether it must speak for this process. A log_file always gets the process's own summary. */
static bool leaves_summary_to_launcher(const struct cg_messages *messages, const struct cg_summary *summary)
{
    if (!cg_job_log_is_whole())
        return false;
    bool is_idle = !summary->coverage->launches && !summary->merger->entries.count &&
                   !summary->merger->totals.unmet_expectations && !summary->required_but_degraded;
    bool leaves = !messages->options->log_file && (is_idle || messages->is_member);
    if (leaves || !is_idle)
        cg_status_tell(leaves ? CG_STATUS_SILENT : CG_STATUS_PRINTED);
    return leaves;
}

void cg_messages_summary(const struct cg_messages *messages, const struct cg_summary *summary)
{
    const struct cg_totals *totals = &summary->merger->totals;
    log_summary(messages, summary);
    if (leaves_summary_to_launcher(messages, summary))
        return;
    if (messages->options->verbosity || totals->errors || totals->unmet_expectations ||
        summary->required_but_unchecked || summary->required_but_degraded || summary->fails_for_no_match)
        print_summary(messages, summary);
}

void cg_messages_short_summary(const struct cg_messages *messages, const struct cg_totals *totals)
{
    char line[160];
    snprintf(line, sizeof line, CG_PREFIX "%" PRIu64 " error%s so far. " CG_SUDDEN_END "\n", totals->errors,
             totals->errors == 1 ? "" : "s");
    if (messages->options->verbosity || totals->errors)
        cg_output_text(line);
}
