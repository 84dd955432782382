/* Any log is merged and written in each form, and the SARIF is JSON. */
#include "shim/launcher/report_formats.h"

#include <json_tokener.h>

static void write_each_form(const struct cg_logs *logs)
{
    cg_report_format *formats[] = {cg_format_text, cg_format_junit, cg_format_sarif};
    for (size_t i = 0; i < CG_COUNT(formats); i++) {
        struct cg_text text = {0};
        formats[i](&text, logs, &(struct cg_style){.rank = -1, .folder = "/src"},
                   &(struct cg_options){.print_limit = 100, .gen_suppressions = true});
        if (formats[i] == cg_format_sarif && !json_object_put(json_tokener_parse(text.data)))
            abort();
        cg_text_free(&text);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!file)
        return 0;
    struct cg_logs logs = {0};
    struct cg_text error = {0};
    if (cg_logs_read(&logs, "log", file, &error) == CG_LOG_READ) {
        cg_logs_finish(&logs);
        write_each_form(&logs);
    }
    cg_logs_free(&logs);
    cg_text_free(&error);
    fclose(file);
    return 0;
}
