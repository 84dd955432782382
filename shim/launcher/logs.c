#include "shim/launcher/logs.h"

#include "libguard/support/paths.h"
#include "shim/launcher/log_fields.h"

#include <inttypes.h>
#include <string.h>

/* The first part of each key in the index. */
enum list { PROCESSES, FINDINGS, DUPLICATES, FINDINGS_BY_ID, UNCHECKED, POOLS, UNUSED_RULES };

static bool succeeded(struct cg_logs *logs, bool success)
{
    logs->out_of_memory |= !success;
    return success;
}

static void *own(struct cg_logs *logs, void *memory)
{
    if (succeeded(logs, memory && cg_vector_push(&logs->owned, memory)))
        return memory;
    free(memory);
    return NULL;
}

const char *cg_logs_keep(struct cg_logs *logs, const char *string)
{
    return string ? own(logs, strdup(string)) : NULL;
}

void cg_logs_flag(struct cg_logs *logs, bool fails_run, struct cg_text *problem)
{
    struct cg_text plain = {0};
    cg_add_plain(&plain, cg_text_string(problem));
    if (own(logs, plain.data))
        succeeded(logs, cg_vector_push(&logs->problems, (struct cg_log_problem){plain.data, fails_run}));
    cg_text_free(problem);
}

/* Starts a sentence about a process, such as "run.jsonl: saxpy (rank 1, process 77 on node2) ". */
static struct cg_text about(const struct cg_logged_process *process)
{
    struct cg_text text = {0};
    cg_text_printf(&text, "%s: %s (", process->log,
                   process->program ? cg_path_last_part(process->program) : "a program");
    if (process->rank >= 0)
        cg_text_printf(&text, "rank %ld, ", process->rank);
    cg_text_printf(&text, "process %" PRIu64 "%s%s) ", process->pid, process->host ? " on " : "",
                   process->host ? process->host : "");
    return text;
}

static uint64_t number_at(const struct cg_logs *logs, uint64_t key)
{
    return (uintptr_t)cg_map_get(&logs->index, key);
}

static bool put_number(struct cg_logs *logs, uint64_t key, uint64_t number)
{
    return succeeded(logs, cg_map_put(&logs->index, key, (void *)(uintptr_t)number));
}

static uint64_t key_in(enum list list, const void *scope, uint64_t number)
{
    return cg_key_with(cg_key_with(list, (uintptr_t)scope), number);
}

/* Process ids are reused, above all in containers, so a start record always begins a new process. */
static struct cg_logged_process *process_of(struct cg_logs *logs, const char *name, const json_object *record,
                                            bool starts)
{
    const char *host = cg_log_string(record, "host");
    struct cg_logged_process found = {
        .log = name,
        .pid = cg_log_number(record, "pid"),
        .rank = json_object_object_get(record, "rank") ? (long)(cg_log_number(record, "rank") & INT32_MAX) : -1};
    uint64_t key = cg_key_with(cg_key_with_string(key_in(PROCESSES, name, found.pid), host), (uint64_t)found.rank);
    struct cg_logged_process *process = starts ? NULL : cg_map_get(&logs->index, key);
    if (process)
        return process;
    process = own(logs, malloc(sizeof *process));
    if (!process)
        return NULL;
    *process = found;
    process->host = cg_logs_keep(logs, host);
    return succeeded(logs, cg_vector_push(&logs->processes, process) && cg_map_put(&logs->index, key, process))
               ? process
               : NULL;
}

static const char *string_at(const json_object *array, size_t index)
{
    json_object *element = json_object_array_get_idx(array, index);
    return json_object_is_type(element, json_type_string) ? json_object_get_string(element) : NULL;
}

static void add_start(struct cg_logs *logs, struct cg_logged_process *process, const json_object *record)
{
    json_object *command;
    process->program = cg_log_array(record, "command", &command) ? cg_logs_keep(logs, string_at(command, 0)) : NULL;
    process->folder = cg_logs_keep(logs, cg_log_string(record, "folder"));
    uint64_t version = cg_log_number(record, "version");
    if (version > CG_LOG_VERSION) {
        struct cg_text problem = about(process);
        cg_text_printf(&problem,
                       "wrote version %" PRIu64
                       " of the format, and this cudaguard knows version %d: read it with a newer one",
                       version, CG_LOG_VERSION);
        cg_logs_flag(logs, false, &problem);
    }
}

static struct cg_logged_finding *new_finding(struct cg_logs *logs, uint64_t key, struct cg_details *details)
{
    struct cg_logged_finding *finding = own(logs, calloc(1, sizeof *finding));
    if (!finding ||
        !succeeded(logs, cg_vector_push(&logs->findings, finding) && cg_map_put(&logs->index, key, finding)))
        return NULL;
    finding->details = *details;
    *details = (struct cg_details){0};
    return finding;
}

/* A process may log several findings with one merge key, such as two damaged buffers that were allocated on one line.
 * Those stay apart: the nth of them is merged only with the nth of each other process. */
static void add_finding(struct cg_logs *logs, struct cg_logged_process *process, const json_object *json)
{
    struct cg_details details;
    cg_details_from_json(&details, json);
    process->errors_logged += !details.warning;
    bool suppressed = cg_suppressions_apply(&logs->suppressions, &details);
    uint64_t merge_key = cg_key_with(cg_details_key(&details), suppressed);
    uint64_t duplicate_index = number_at(logs, key_in(DUPLICATES, process, merge_key));
    put_number(logs, key_in(DUPLICATES, process, merge_key), duplicate_index + 1);

    uint64_t key = cg_key_with(key_in(FINDINGS, NULL, merge_key), duplicate_index);
    struct cg_logged_finding *finding = cg_map_get(&logs->index, key);
    if (!finding)
        finding = new_finding(logs, key, &details);
    if (finding) {
        finding->duplicate_index = duplicate_index;
        finding->suppressed = suppressed;
        finding->count++;
        succeeded(logs,
                  cg_vector_push(&finding->processes, process) &&
                      cg_map_put(&logs->index, key_in(FINDINGS_BY_ID, process, cg_log_number(json, "id")), finding));
    }
    cg_details_free(&details);
}

static void add_unchecked(struct cg_logs *logs, const json_object *kernel)
{
    const char *name = cg_log_string(kernel, "kernel"), *reason = cg_log_string(kernel, "reason");
    uint64_t key = cg_key_with_string(cg_key_with_string(UNCHECKED, name), reason);
    if (!number_at(logs, key)) {
        struct cg_unchecked_kernel added = {.mangled = cg_logs_keep(logs, name),
                                            .reason = cg_logs_keep(logs, reason),
                                            .advice = cg_logs_keep(logs, cg_log_string(kernel, "advice")),
                                            .excluded = cg_log_flag(kernel, "excluded")};
        if (!succeeded(logs, cg_vector_push(&logs->unchecked, added)) || !put_number(logs, key, logs->unchecked.count))
            return;
    }
    logs->unchecked.items[number_at(logs, key) - 1].launches += cg_log_number(kernel, "launches");
    logs->unchecked.items[number_at(logs, key) - 1].launches_in_checked_calls +=
        cg_log_number(kernel, "launches_in_checked_calls");
}

static void add_coverage(struct cg_logs *logs, const json_object *summary)
{
    logs->coverage.launches += cg_log_number(summary, "launches");
    logs->coverage.launches_checked += cg_log_number(summary, "launches_checked");
    logs->coverage.launches_in_checked_calls += cg_log_number(summary, "launches_in_checked_calls");
    logs->coverage.launches_with_segment += cg_log_number(summary, "launches_with_segment");
    logs->coverage.launches_without_init_check += cg_log_number(summary, "launches_without_init_check");
    logs->coverage.buffers_not_filled += cg_log_number(summary, "buffers_not_filled");
    logs->coverage.buffers_guarded += cg_log_number(summary, "buffers_guarded");
    logs->coverage.buffers_unguarded += cg_log_number(summary, "buffers_unguarded");
    logs->coverage.degraded_contexts += cg_log_number(summary, "degraded_contexts");
    logs->coverage.last_checks_skipped |= cg_log_flag(summary, "last_checks_skipped");
    logs->coverage.unchecked_instructions =
        cg_max(logs->coverage.unchecked_instructions, cg_log_number(summary, "unchecked_instructions"));
    json_object *kernels, *pools;
    for (size_t i = 0, count = cg_log_array(summary, "unchecked", &kernels); i < count; i++)
        add_unchecked(logs, json_object_array_get_idx(kernels, i));
    for (size_t i = 0, count = cg_log_array(summary, "opaque_pools", &pools); i < count; i++) {
        const char *pool = string_at(pools, i);
        if (!pool || number_at(logs, cg_key_with_string(POOLS, pool)))
            continue;
        const char *kept = cg_logs_keep(logs, pool);
        if (kept && put_number(logs, cg_key_with_string(POOLS, kept), 1))
            succeeded(logs, cg_vector_push(&logs->opaque_pools, kept));
    }
}

/* A rule that is written twice in a suppression file is counted once for each process. */
static void add_unused_rule(struct cg_logs *logs, const struct cg_logged_process *process, const char *rule)
{
    uint64_t key = cg_key_with_string(UNUSED_RULES, rule);
    if (!rule || number_at(logs, key_in(UNUSED_RULES, process, key)) ||
        !put_number(logs, key_in(UNUSED_RULES, process, key), 1))
        return;
    if (!number_at(logs, key)) {
        struct cg_unused_rule added = {cg_logs_keep(logs, rule), 0};
        if (!succeeded(logs, added.text && cg_vector_push(&logs->unused_rules, added)) ||
            !put_number(logs, key, logs->unused_rules.count))
            return;
    }
    logs->unused_rules.items[number_at(logs, key) - 1].summaries++;
}

static void flag_failure(struct cg_logs *logs, const struct cg_logged_process *process, uint64_t count,
                         const char *noun, const char *rest)
{
    if (!count)
        return;
    struct cg_text problem = about(process);
    cg_text_add(&problem, "had ");
    cg_add_count(&problem, count, noun);
    cg_text_add(&problem, rest);
    cg_logs_flag(logs, true, &problem);
}

static void add_summary(struct cg_logs *logs, struct cg_logged_process *process, const json_object *summary)
{
    process->has_summary = true;
    process->errors_in_summary += cg_log_number(summary, "errors");
    logs->totals.suppressed += cg_log_number(summary, "suppressed");
    logs->totals.unmet_expectations += cg_log_number(summary, "unmet_expectations");
    json_object *counts, *unused;
    for (size_t i = 0, length = cg_log_array(summary, "counts", &counts); i < length; i++) {
        const json_object *count = json_object_array_get_idx(counts, i);
        struct cg_logged_finding *finding =
            cg_map_get(&logs->index, key_in(FINDINGS_BY_ID, process, cg_log_number(count, "id")));
        if (finding)
            finding->count += cg_max(cg_log_number(count, "count"), 1) - 1;
    }
    add_coverage(logs, summary);
    for (size_t i = 0, length = cg_log_array(summary, "unused_suppressions", &unused); i < length; i++)
        add_unused_rule(logs, process, cg_log_string(json_object_array_get_idx(unused, i), "rule"));
    logs->summaries_with_rules += unused != NULL;
    logs->seeks_match |= json_object_object_get(summary, "kernel_name_matched") != NULL;
    logs->has_match |= cg_log_flag(summary, "kernel_name_matched");
    flag_failure(logs, process, cg_log_number(summary, "unmet_expectations"), "unmet expectation", "");
    flag_failure(logs, process, cg_log_number(summary, "required_but_unchecked"), "launch",
                 " without access checks, under require=access");
    flag_failure(logs, process, cg_log_number(summary, "required_but_degraded"), "context",
                 " whose checks stopped working, under require=access");
}

bool cg_logs_add(struct cg_logs *logs, const char *name, const json_object *record)
{
    const char *type = cg_log_string(record, "type");
    bool starts = strcmp(type, "start") == 0, finds = strcmp(type, "finding") == 0;
    if (!starts && !finds && strcmp(type, "summary") != 0)
        return false;
    struct cg_logged_process *process = process_of(logs, name, record, starts);
    if (!process)
        return true;
    if (starts)
        add_start(logs, process, record);
    else if (finds)
        add_finding(logs, process, record);
    else
        add_summary(logs, process, record);
    return true;
}

static void free_finding(struct cg_logged_finding *finding)
{
    cg_details_free(&finding->details);
    cg_vector_free(&finding->processes);
}

void cg_logs_finish(struct cg_logs *logs)
{
    for (size_t i = 0; i < logs->processes.count; i++) {
        const struct cg_logged_process *process = logs->processes.items[i];
        if (!process->has_summary) {
            logs->seeks_match = false; /* this process may have launched the kernels */
            struct cg_text problem = about(process);
            cg_text_add(&problem,
                        "wrote no summary: it was killed, crashed or still runs, and findings may be missing");
            cg_logs_flag(logs, false, &problem);
        } else if (process->errors_in_summary > process->errors_logged) {
            flag_failure(logs, process, process->errors_in_summary - process->errors_logged, "error",
                         " that the log lacks");
        }
    }
    if (logs->seeks_match && !logs->has_match) {
        struct cg_text problem = {0};
        cg_text_add(&problem, "require=access is not met: no process launched a kernel that kernel_name selects");
        cg_logs_flag(logs, true, &problem);
    }
    size_t kept = 0;
    for (size_t i = 0; i < logs->findings.count; i++) {
        struct cg_logged_finding *finding = logs->findings.items[i];
        ++*(finding->suppressed        ? &logs->totals.suppressed
            : finding->details.warning ? &logs->totals.warnings
                                       : &logs->totals.errors);
        if (finding->suppressed)
            free_finding(finding);
        else
            logs->findings.items[kept++] = finding;
    }
    logs->findings.count = kept;
    logs->coverage.unchecked = logs->unchecked.items;
    logs->coverage.unchecked_count = logs->unchecked.count;
    logs->coverage.opaque_pools = logs->opaque_pools.items;
    logs->coverage.opaque_pool_count = logs->opaque_pools.count;
}

void cg_logs_free(struct cg_logs *logs)
{
    for (size_t i = 0; i < logs->findings.count; i++)
        free_finding(logs->findings.items[i]);
    for (size_t i = 0; i < logs->owned.count; i++)
        free(logs->owned.items[i]);
    cg_suppressions_free(&logs->suppressions);
    cg_map_free(&logs->index);
    cg_vector_free(&logs->processes);
    cg_vector_free(&logs->findings);
    cg_vector_free(&logs->problems);
    cg_vector_free(&logs->unchecked);
    cg_vector_free(&logs->opaque_pools);
    cg_vector_free(&logs->unused_rules);
    cg_vector_free(&logs->owned);
}
