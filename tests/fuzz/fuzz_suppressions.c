/* Any file is read or refused with a cause, and the rule generated for any names suppresses their finding. */
#include "libguard/report/suppressions.h"

#include <string.h>

static void check_generated_rule(const char *name)
{
    struct cg_frame frame = {.function = name, .module = name};
    struct cg_details details[] = {{.kind = "misaligned", .kernel = name, .file = name},
                                   {.kind = "double-free", .detector = "api", .api = name, .stack = {&frame, 1}}};
    for (size_t i = 0; i < CG_COUNT(details); i++) {
        struct cg_suppressions rules;
        struct cg_text rule = {0}, error = {0};
        cg_suppression_generate(&rule, &details[i]);
        if (!cg_suppressions_parse(&rules, "generated", rule.data, rule.length, &error) ||
            !cg_suppressions_apply(&rules, &details[i]))
            abort();
        cg_suppressions_free(&rules);
        cg_text_free(&rule);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cg_suppressions rules;
    struct cg_text bytes = {0}, text = {0};
    cg_text_append(&bytes, (const char *)data, size);
    if (cg_suppressions_parse(&rules, "rules", cg_text_string(&bytes), size, &text) == (text.length > 0))
        abort();
    struct cg_frame frame = {.function = "main", .file = "/src/a.cu", .module = "/bin/a", .line = 1};
    cg_suppressions_apply(&rules,
                          &(struct cg_details){.kind = "fault", .kernel = "void f<int>(int*)", .stack = {&frame, 1}});
    cg_add_unused_suppressions(&text, &(struct cg_style){0}, "rules", &rules);
    if (size <= 256)
        check_generated_rule(cg_text_string(&bytes));
    cg_suppressions_free(&rules);
    cg_text_free(&bytes);
    cg_text_free(&text);
    return 0;
}
