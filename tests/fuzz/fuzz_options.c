/* Any settings are read or refused with a cause, and any value comes back from being quoted. */
#include "libguard/options/options.h"
#include "libguard/options/path_pattern.h"

#include <stdlib.h>
#include <string.h>

static void use(const struct cg_options *options)
{
    struct cg_text text = {0};
    cg_options_want_kernel(options, "_ZN2ns1fIiEEvPT_", "void ns::f<int>(int*)");
    if (options->json_file && !cg_path_expand(options->json_file, &text))
        abort();
    cg_options_anchor(options, "/a%b", &text);
    cg_text_free(&text);
}

static void check_round_trip(const char *value)
{
    struct cg_options options;
    struct cg_text settings = {0}, error = {0};
    cg_option_append(&settings, "kernel_name", value);
    if (!cg_options_parse(&options, settings.data, &error) ||
        strcmp(options.given[CG_OPTION_INDEX_kernel_name], value) != 0)
        abort();
    cg_options_want_kernel(&options, value, value);
    cg_options_free(&options);
    cg_text_free(&settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cg_options options;
    struct cg_text settings = {0}, error = {0};
    cg_text_append(&settings, (const char *)data, size);
    if (cg_options_parse(&options, settings.data, &error) == (error.length > 0))
        abort();
    use(&options);
    if (size <= 256)
        check_round_trip(cg_text_string(&settings));
    cg_options_free(&options);
    cg_text_free(&settings);
    cg_text_free(&error);
    return 0;
}
