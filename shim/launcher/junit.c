/* Writes JUnit XML: a test case for each finding and each problem, and one that passes and holds the summary. */
#include "libguard/report/details_text.h"
#include "libguard/support/utf8.h"
#include "shim/launcher/report_formats.h"

#include <inttypes.h>
#include <string.h>

/* XML has no way to write most control characters, U+FFFE or U+FFFF. */
static bool fits_xml(const char *at)
{
    bool control = (unsigned char)*at < ' ' && *at != '\n';
    return cg_utf8_length(at) && !control && strncmp(at, "\xEF\xBF\xBE", 3) != 0 && strncmp(at, "\xEF\xBF\xBF", 3) != 0;
}

static void add_escaped(struct cg_text *xml, const char *string)
{
    for (size_t length; *string; string += length) {
        length = cg_max(cg_utf8_length(string), 1);
        if (!fits_xml(string))
            cg_text_add(xml, CG_REPLACEMENT_CHARACTER);
        else if (strchr("<>&\"", *string))
            cg_text_printf(xml, "&#%d;", *string);
        else
            cg_text_append(xml, string, length);
    }
}

static void add_attribute(struct cg_text *xml, const char *name, const char *value)
{
    cg_text_printf(xml, " %s=\"", name);
    add_escaped(xml, value);
    cg_text_add(xml, "\"");
}

struct test_case {
    const char *group, *name, *file;
    const char *outcome; /* "failure" or "error"; NULL for a pass */
    const char *body;
};

static void add_case(struct cg_text *xml, struct test_case test)
{
    cg_text_add(xml, "    <testcase classname=\"cudaguard.");
    add_escaped(xml, test.group);
    cg_text_add(xml, "\"");
    add_attribute(xml, "name", test.name);
    if (test.file)
        add_attribute(xml, "file", test.file);
    const char *element = test.outcome ? test.outcome : "system-out";
    cg_text_printf(xml, " time=\"0\">\n      <%s", element);
    if (test.outcome) {
        add_attribute(xml, "type", test.group);
        add_attribute(xml, "message", test.name);
    }
    cg_text_add(xml, ">");
    add_escaped(xml, test.body);
    cg_text_printf(xml, "</%s>\n    </testcase>\n", element);
}

/* CI tools merge test cases that have the same name, so a name that was seen before gets a number. */
static void make_unique(struct cg_text *name, struct cg_map *seen)
{
    uint64_t key = cg_key_with_string(0, cg_text_string(name));
    uintptr_t count = (uintptr_t)cg_map_get(seen, key) + 1;
    name->failed |= !cg_map_put(seen, key, (void *)count);
    if (count > 1)
        cg_text_printf(name, " (%" PRIuPTR ")", count);
}

static void add_finding(struct cg_text *xml, const struct cg_style *style, const struct cg_logged_finding *finding,
                        struct cg_map *seen)
{
    struct cg_text name = {0}, body = {0}, path = {0};
    unsigned line;
    const char *file = cg_details_blamed_line(&finding->details, &line);
    cg_details_title(&name, style, &finding->details);
    make_unique(&name, seen);
    cg_add_merged_finding(&body, style, finding);
    if (file)
        cg_add_source_path(&path, style, finding, file);
    add_case(xml, (struct test_case){finding->details.kind, cg_text_string(&name), path.data,
                                     finding->details.warning ? NULL : "failure", cg_text_string(&body)});
    xml->failed |= name.failed || body.failed || path.failed;
    cg_text_free(&name);
    cg_text_free(&body);
    cg_text_free(&path);
}

void cg_format_junit(struct cg_text *out, const struct cg_logs *logs, const struct cg_style *style,
                     const struct cg_options *options)
{
    (void)options;
    cg_text_add(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    cg_text_printf(out,
                   "  <testsuite name=\"cudaguard\" tests=\"%zu\" failures=\"%" PRIu64
                   "\" errors=\"%zu\" skipped=\"0\" time=\"0\">\n",
                   logs->findings.count + logs->problems.count + 1, logs->totals.errors, logs->problems.count);
    struct cg_map seen = {0};
    for (size_t i = 0; i < logs->findings.count; i++)
        add_finding(out, style, logs->findings.items[i], &seen);
    cg_map_free(&seen);
    for (size_t i = 0; i < logs->problems.count; i++) {
        const struct cg_log_problem *problem = &logs->problems.items[i];
        add_case(out, (struct test_case){problem->fails_run ? "failed-run" : "incomplete-log", problem->text, NULL,
                                         "error", problem->text});
    }
    struct cg_text summary = {0};
    cg_add_merged_summary(&summary, style, logs);
    add_case(out, (struct test_case){"summary", "summary", NULL, NULL, cg_text_string(&summary)});
    cg_text_free(&summary);
    cg_text_add(out, "  </testsuite>\n</testsuites>\n");
}
