/* Writes SARIF 2.1.0: a rule for each kind, a result for each finding, and a notification for each problem. */
#include "libguard/report/json_writer.h"
#include "shim/launcher/report_formats.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define ROOT_ID "SRCROOT"

static const char *const descriptions[CG_COUNT(cg_kind_words)] = {
    [CG_KIND_OUT_OF_BOUNDS] = "An access outside the buffer or array that its pointer came from",
    [CG_KIND_USE_AFTER_FREE] = "An access to a buffer that was freed",
    [CG_KIND_DOUBLE_FREE] = "A second free of one buffer",
    [CG_KIND_INVALID_FREE] = "A free of something other than the start of a buffer",
    [CG_KIND_WILD_ACCESS] = "An access with no buffer to blame",
    [CG_KIND_MISALIGNED] = "An access at an address that is not a multiple of its size",
    [CG_KIND_REJECTED_LAUNCH] = "A launch that the driver refused, in a program that never asks for the error",
    [CG_KIND_UNINITIALIZED] = "A use of memory that was never written",
    [CG_KIND_LEAK] = "A buffer that was never freed",
    [CG_KIND_FAULT] = "The device faulted at an unknown address",
};

/* Writes and frees `value`. */
static void add_text(struct cg_text *json, const char *key, struct cg_text *value)
{
    cg_json_string(json, key, cg_text_string(value));
    json->failed |= value->failed;
    cg_text_free(value);
}

/* Braces are doubled, because in a SARIF message a single one starts a placeholder. */
static void add_message(struct cg_text *json, const char *key, const char *message)
{
    struct cg_text text = {0};
    for (; *message; message++) {
        cg_text_append(&text, message, 1);
        cg_text_append(&text, message, *message == '{' || *message == '}');
    }
    cg_json_open(json, key, '{');
    add_text(json, "text", &text);
    cg_json_close(json, '}');
}

static void add_uri(struct cg_text *json, const char *path, const char *ending)
{
    struct cg_text uri = {0};
    cg_text_add(&uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        cg_text_printf(&uri, (*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    cg_text_add(&uri, ending);
    add_text(json, "uri", &uri);
}

struct result {
    const struct cg_logged_finding *finding;
    const struct cg_style *style;
};

/* Appends the members of a location. `file` and `function` may be NULL, and `line` may be 0. */
static void add_location(struct cg_text *json, struct result result, const char *file, unsigned line,
                         const char *function)
{
    if (file) {
        struct cg_text path = {0};
        cg_add_source_path(&path, result.style, result.finding, file);
        cg_json_open(json, "physicalLocation", '{');
        cg_json_open(json, "artifactLocation", '{');
        add_uri(json, cg_text_string(&path), "");
        cg_json_string(json, "uriBaseId", *cg_text_string(&path) == '/' ? NULL : ROOT_ID);
        cg_json_close(json, '}');
        if (line) {
            cg_json_open(json, "region", '{');
            cg_json_number(json, "startLine", line);
            cg_json_close(json, '}');
        }
        cg_json_close(json, '}');
        json->failed |= path.failed;
        cg_text_free(&path);
    }
    if (function) {
        cg_json_open(json, "logicalLocations", '[');
        cg_json_open(json, NULL, '{');
        cg_json_string(json, "fullyQualifiedName", function);
        cg_json_string(json, "kind", "function");
        cg_json_close(json, '}');
        cg_json_close(json, ']');
    }
}

/* GitHub rejects a whole report if one result has no file. So a result without source lines is located in the binary,
 * and one without a stack in the program, or else in the log that it came from. */
static void add_main_location(struct cg_text *json, struct result result)
{
    const struct cg_details *details = &result.finding->details;
    const struct cg_frame *frame = cg_user_frame(cg_details_blamed_stack(details));
    const char *function = cg_details_blamed_kernel(details).kernel;
    unsigned line;
    const char *file = cg_details_blamed_line(details, &line);
    const char *binary = details->library ? details->library : frame ? frame->module : NULL;
    const struct cg_logged_process *process = result.finding->processes.items[0];
    if (!binary)
        binary = process->program ? process->program : process->log;
    cg_json_open(json, "locations", '[');
    cg_json_open(json, NULL, '{');
    add_location(json, result, file ? file : binary, file ? line : 0, function || !frame ? function : frame->function);
    cg_json_close(json, '}');
    cg_json_close(json, ']');
}

static void add_stack(struct cg_text *json, struct result result, const char *title, struct cg_frames stack)
{
    if (!stack.count)
        return;
    cg_json_open(json, NULL, '{');
    add_message(json, "message", title);
    cg_json_open(json, "frames", '[');
    for (size_t i = 0; i < stack.count; i++) {
        cg_json_open(json, NULL, '{');
        cg_json_string(json, "module", stack.items[i].module);
        if (stack.items[i].file || stack.items[i].function) {
            cg_json_open(json, "location", '{');
            add_location(json, result, stack.items[i].file, stack.items[i].line, stack.items[i].function);
            cg_json_close(json, '}');
        }
        cg_json_close(json, '}');
    }
    cg_json_close(json, ']');
    cg_json_close(json, '}');
}

/* Viewers track a result by its fingerprint, so it must survive a moved line or a build in another folder. */
static void add_fingerprint(struct cg_text *json, const struct cg_logged_finding *finding)
{
    struct cg_text rule = {0}, fingerprint = {0};
    cg_suppression_outline(&rule, &finding->details);
    uint64_t key = cg_key_with_string(cg_key_with_string(finding->duplicate_index, cg_text_string(&rule)),
                                      finding->details.source);
    cg_text_printf(&fingerprint, "%016" PRIx64, key);
    cg_json_open(json, "partialFingerprints", '{');
    add_text(json, "cudaguard/v1", &fingerprint);
    cg_json_close(json, '}');
    cg_text_free(&rule);
}

static void add_result(struct cg_text *json, struct result result)
{
    const struct cg_details *details = &result.finding->details;
    struct cg_text text = {0};
    cg_add_merged_finding(&text, result.style, result.finding);
    cg_json_open(json, NULL, '{');
    cg_json_string(json, "ruleId", details->kind);
    cg_json_string(json, "level", cg_details_severity(details));
    add_message(json, "message", text.failed ? "" : text.data + strlen(CG_PREFIX));
    add_main_location(json, result);
    cg_json_open(json, "stacks", '[');
    add_stack(json, result, details->kernel ? "kernel launched" : "call made", details->stack);
    add_stack(json, result, "buffer allocated", details->allocation.stack);
    add_stack(json, result, "buffer freed", details->allocation.freed_stack);
    cg_json_close(json, ']');
    cg_json_number(json, "occurrenceCount", cg_max(result.finding->count, 1));
    add_fingerprint(json, result.finding);
    cg_json_close(json, '}');
    json->failed |= text.failed;
    cg_text_free(&text);
}

static void add_tool(struct cg_text *json)
{
    cg_json_open(json, "tool", '{');
    cg_json_open(json, "driver", '{');
    cg_json_string(json, "name", "cudaguard");
    cg_json_string(json, "version", CUDAGUARD_VERSION_TEXT);
    cg_json_open(json, "rules", '[');
    for (size_t kind = 0; kind < CG_COUNT(descriptions); kind++) {
        cg_json_open(json, NULL, '{');
        cg_json_string(json, "id", cg_kind_words[kind]);
        add_message(json, "shortDescription", descriptions[kind]);
        cg_json_close(json, '}');
    }
    cg_json_close(json, ']');
    cg_json_close(json, '}');
    cg_json_close(json, '}');
}

static void add_notification(struct cg_text *json, const char *level, const char *message)
{
    cg_json_open(json, NULL, '{');
    cg_json_string(json, "level", level);
    add_message(json, "message", message);
    cg_json_close(json, '}');
}

static void add_invocation(struct cg_text *json, const struct cg_logs *logs, const struct cg_style *style)
{
    struct cg_text summary = {0};
    cg_add_merged_summary(&summary, style, logs);
    cg_json_open(json, "invocations", '[');
    cg_json_open(json, NULL, '{');
    cg_json_bool(json, "executionSuccessful", !logs->problems.count);
    cg_json_open(json, "toolExecutionNotifications", '[');
    for (size_t i = 0; i < logs->problems.count; i++)
        add_notification(json, "error", logs->problems.items[i].text);
    add_notification(json, "note", cg_text_string(&summary));
    cg_json_close(json, ']');
    cg_json_close(json, '}');
    cg_json_close(json, ']');
    cg_text_free(&summary);
}

void cg_format_sarif(struct cg_text *out, const struct cg_logs *logs, const struct cg_style *style,
                     const struct cg_options *options)
{
    (void)options;
    cg_json_open(out, NULL, '{');
    cg_json_string(out, "$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    cg_json_string(out, "version", "2.1.0");
    cg_json_open(out, "runs", '[');
    cg_json_open(out, NULL, '{');
    add_tool(out);
    add_invocation(out, logs, style);
    cg_json_open(out, "originalUriBaseIds", '{');
    cg_json_open(out, ROOT_ID, '{');
    add_uri(out, style->folder, strcmp(style->folder, "/") == 0 ? "" : "/");
    cg_json_close(out, '}');
    cg_json_close(out, '}');
    cg_json_open(out, "results", '[');
    for (size_t i = 0; i < logs->findings.count; i++)
        add_result(out, (struct result){logs->findings.items[i], style});
    cg_text_add(out, "]}]}\n");
}
