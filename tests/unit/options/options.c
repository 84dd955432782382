#include "libguard/options/options.h"
#include "libguard/options/path_pattern.h"
#include "libguard/support/glob.h"
#include "tests/unit/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct cg_options options;
static struct cg_text text;

static void parse(const char *settings)
{
    cg_options_free(&options);
    ck_assert_msg(cg_options_parse(&options, settings, &text), "%s", cg_text_string(&text));
}

static void tear_down(void)
{
    cg_options_free(&options);
    cg_text_free(&text);
}

START_TEST(defaults)
{
    parse(NULL);
    ck_assert(options.access_checks && options.provenance && options.framework_pools && options.child_errors);
    ck_assert(!options.poison && !options.leak_check && !options.halt_on_error && !options.abort_on_error);
    ck_assert(options.verify == CG_VERIFY_SYNC && options.fence == CG_FENCE_OFF && options.color == CG_COLOR_AUTO);
    ck_assert(options.padding == CG_PADDING_AUTO && options.padding_before == CG_PADDING_AUTO);
    ck_assert(options.quarantine == 256 << 20 && options.fence_align == 512 && options.require == 0);
    ck_assert(options.error_exitcode == 86 && options.print_limit == 100 && options.verbosity == 1);
    ck_assert(!options.log_file && !options.json_file && !options.kernel_name && !options.cache_dir);
}

START_TEST(each_default_is_accepted)
{
    for (size_t i = 0; i < CG_OPTION_COUNT; i++)
        cg_option_append(&text, cg_option_table[i].name, cg_option_table[i].default_value);
    parse(text.data);
    ck_assert(!options.log_file && !options.json_file && !options.kernel_name && !options.suppressions);
}

START_TEST(values)
{
    parse("::verify=launch:fence=START: leak-check :padding = 4k\r\nquarantine=2GiB:poison=yes:require=both:"
          "fence_align=16:cache_dir=:json_file=a b.%p:padding_before=0:log_file=x:log_file=:verify=exit:");
    ck_assert(options.verify == CG_VERIFY_EXIT && options.fence == CG_FENCE_START);
    ck_assert(options.leak_check && options.poison && !options.log_file);
    ck_assert(options.padding == 4096 && options.padding_before == 0 && options.quarantine == 2ULL << 30);
    ck_assert(options.require == (CG_REQUIRE_CUDA | CG_REQUIRE_ACCESS) && options.fence_align == 16);
    ck_assert_str_eq(options.cache_dir, "");
    ck_assert_str_eq(options.json_file, "a b.%p");
    parse("require=access");
    ck_assert(options.require == CG_REQUIRE_ACCESS);
}

static const char *const awkward[] = {"ns::f*", "it's \"so\"", " padded ", "a poison=1", "'", "two\nlines", "#"};

START_TEST(appended_values_come_back)
{
    cg_option_append(&text, "kernel_name", awkward[_i]);
    cg_option_append(&text, "leak_check", "1");
    parse(text.data);
    ck_assert_str_eq(options.kernel_name, awkward[_i]);
    ck_assert(options.leak_check && !options.poison);
}

static const char *const refusals[][2] = {
    {"leak_chek=1", "unknown option 'leak_chek'; the nearest is leak_check, which takes 0 or 1"},
    {"leak=1", "the nearest is leak_check"},
    {"json=x", "the nearest is json_file"},
    {"colour=never", "the nearest is color, which takes auto, always or never"},
    {"verify=often", "verify takes launch, sync or exit, not 'often'"},
    {"verify", "verify needs a value: launch, sync or exit"},
    {"poison=", "poison takes 0 or 1, not ''"},
    {"fence_align=24", "a power of two"},
    {"fence_align=0", "a power of two"},
    {"padding=2G", "up to 1G"},
    {"padding=-1", "padding takes"},
    {"quarantine=99999999999999999999", "quarantine takes"},
    {"quarantine=1.5G", "quarantine takes"},
    {"error_exitcode=256", "from 0 to 255"},
    {"json_file=a%z", "%q{VAR}"},
    {"log_file=%q{HOME", "%q{VAR}"},
    {"kernel_name='ns::f", "no closing quote"},
    {"kernel_name='f'g", "after its closing quote"},
    {"kernel_name=ns::f*", "quote a value that holds ':'"},
    {"json_file=x leak_check=1", "separate settings with ':'"},
    {"poison=1,leak_check=1", "separate settings with ':'"},
};

START_TEST(refusals_name_the_cause)
{
    ck_assert(!cg_options_parse(&options, refusals[_i][0], &text));
    ck_assert_msg(strstr(text.data, refusals[_i][1]), "%s", text.data);
    ck_assert(options.verify == CG_VERIFY_SYNC && options.fence_align == 512 && !options.json_file);
}

static const struct {
    const char *settings;
    bool wanted;
} filters[] = {
    {"", true},
    {"kernel_name='ns::scale'", true},
    {"kernel_name='ns::s*'", true},
    {"kernel_name='other, ns::scale<int, 4> '", true},
    {"kernel_name='ns::scale<int, 4>(int*, float)'", true},
    {"kernel_name='a<*,_ZN2ns*'", true},
    {"kernel_name=scale", false},
    {"kernel_name=*scale*:kernel_name_exclude=*float*", false},
    {"kernel_name_exclude=other,", true},
};

START_TEST(kernel_filters)
{
    parse(filters[_i].settings);
    ck_assert(cg_options_want_kernel(&options, "_ZN2ns5scaleIiLi4EEEvPT_f", "void ns::scale<int, 4>(int*, float)") ==
              filters[_i].wanted);
}

static bool matches(const char *glob, const char *name)
{
    return cg_glob_matches(glob, strlen(glob), name, strlen(name));
}

START_TEST(globs)
{
    ck_assert(matches("*", "") && matches("a*b*c", "aXbXbc") && matches("k?", "k1") && matches("k[0-9]", "k7"));
    ck_assert(matches("k[!0-9]", "kx") && matches("operator[]", "operator[]") && matches("f\\*", "f*"));
    ck_assert(!matches("a*b", "abc") && !matches("?", "") && !matches("k[0-9]", "kx") && !matches("f\\*", "fx"));
}

static const char *expanded(const char *pattern)
{
    cg_text_free(&text);
    ck_assert(cg_path_expand(pattern, &text));
    return cg_text_string(&text);
}

START_TEST(path_patterns)
{
    char pid[16], host[CG_HOST_NAME_SIZE];
    snprintf(pid, sizeof pid, "%d", getpid());
    cg_host_name(host);
    clearenv();
    ck_assert_str_eq(expanded("%p"), pid);
    ck_assert_str_eq(expanded("%r"), pid);
    ck_assert_str_eq(expanded("%h"), host);
    setenv("SLURM_PROCID", "7", 1);
    setenv("RANK", "admiral", 1);
    ck_assert_str_eq(expanded("%r"), "7");
    setenv("OMPI_COMM_WORLD_RANK", "0", 1);
    ck_assert_str_eq(expanded("%q{RANK}%q{UNSET}.%r.100%%"), "admiral.0.100%");
}

START_TEST(relative_paths_are_anchored)
{
    parse("json_file=%p.jsonl:log_file=%q{OUT}/log:suppressions=rules:cache_dir=/cache");
    cg_options_anchor(&options, "/50%", &text);
    ck_assert_str_eq(text.data, "json_file=/50%%/%p.jsonl:suppressions=/50%/rules");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("options");
    TCase *cases = tcase_create("options");
    tcase_add_checked_fixture(cases, NULL, tear_down);
    tcase_add_test(cases, defaults);
    tcase_add_test(cases, each_default_is_accepted);
    tcase_add_test(cases, values);
    tcase_add_loop_test(cases, appended_values_come_back, 0, CG_COUNT(awkward));
    tcase_add_loop_test(cases, refusals_name_the_cause, 0, CG_COUNT(refusals));
    tcase_add_loop_test(cases, kernel_filters, 0, CG_COUNT(filters));
    tcase_add_test(cases, globs);
    tcase_add_test(cases, path_patterns);
    tcase_add_test(cases, relative_paths_are_anchored);
    suite_add_tcase(suite, cases);
    return suite;
}
