#include "libguard/report/suppressions.h"
#include "tests/unit/report/fixture.h"

static struct cg_suppressions rules;
static struct cg_text text;
static struct cg_details details;

static bool parse(const char *lines)
{
    return cg_suppressions_parse(&rules, "rules", lines, strlen(lines), &text);
}

static bool suppresses(const char *rule, struct cg_finding finding)
{
    cg_suppressions_free(&rules);
    cg_details_free(&details);
    ck_assert_msg(parse(rule) && rules.rules.count == 1, "%s: %s", rule, cg_text_string(&text));
    cg_details_of(&details, &finding);
    return cg_suppression_matches(rules.rules.items, &details);
}

static const struct {
    const char *rule;
    bool kernel, copy;
} matches[] = {
    {"kind=out-of-bounds", true, true},
    {"kind=use-*", false, false},
    {"kernel=add_next", true, false},
    {"kernel=_Z8add*", true, false},
    {"kernel='add_next(int, *)'", true, false},
    {"kernel=add", false, false},
    {"kernel=add_next kind=leak", false, false},
    {"file=saxpy.cu", true, true},
    {"file=axpy.cu", false, false},
    {"library=libkernels.so*", true, false},
    {"library=app/lib*", true, false},
    {"function=fetch", false, true},
    {"api=cuMemcpy*", false, true},
};

START_TEST(each_field_matches)
{
    ck_assert(suppresses(matches[_i].rule, over_read()) == matches[_i].kernel);
    ck_assert(suppresses(matches[_i].rule, long_copy()) == matches[_i].copy);
}

START_TEST(a_file_rule_may_name_the_library_that_made_the_call)
{
    struct cg_frame frames[] = {
        {.file = "Kokkos_CopyViews.hpp", .runtime = true}, {.file = "solver.cu"}, {.file = "main.cu"}};
    struct cg_details copy = {.kind = "out-of-bounds", .file = "solver.cu", .stack = {frames, CG_COUNT(frames)}};
    ck_assert(parse("file=Kokkos_*\nfile=main.cu"));
    ck_assert(cg_suppression_matches(&rules.rules.items[0], &copy));
    ck_assert(!cg_suppression_matches(&rules.rules.items[1], &copy));
    copy.mangled = "kernel";
    ck_assert(!cg_suppression_matches(&rules.rules.items[0], &copy));
}

static const char *const spellings[] = {
    "kind=leak file='my file.cu'",
    "\xEF\xBB\xBFkind=leak file='my file.cu'\r\n",
    "# comment\r\r  \t\r file = \"my file.cu\"\tKind= leak   # why\r",
    "\n\nkind=leak\302\240file='my file.cu'\n\n",
};

START_TEST(spellings_read_alike)
{
    ck_assert(parse(spellings[_i]) && rules.rules.count == 1);
    cg_suppression_text(&text, rules.rules.items);
    ck_assert_str_eq(text.data, "kind=leak file='my file.cu'");
}

static const char *const refusals[][2] = {
    {"# fine\r\n\r\nkernal=f", "rules:3: 'kernal' is not a field"},
    {"kind=leak\nkind=overflow", "rules:2: 'overflow' matches no kind"},
    {"kernel", "rules:1: kernel must be followed by '='"},
    {"kernel=", "rules:1: kernel has no glob"},
    {"kernel= kind=leak", "rules:1: kernel has no glob"},
    {"kernel= # later", "rules:1: kernel has no glob"},
    {"kernel='f\n'", "rules:1: the glob of kernel has no closing quote"},
    {"kernel=f kernel=g", "rules:1: kernel is given twice"},
    {"file=my file.cu", "rules:1: 'file.cu' is not a field"},
};

START_TEST(a_bad_line_is_refused_with_its_number)
{
    ck_assert(!parse(refusals[_i][0]) && rules.rules.count == 0);
    assert_holds(text.data, refusals[_i][1]);
}

START_TEST(a_bad_file_is_refused)
{
    ck_assert(!cg_suppressions_parse(&rules, "rules", "\xFF\xFEk\0i\0", 6, &text));
    ck_assert(!cg_suppressions_load(&rules, "absent", &text));
    ck_assert(!cg_suppressions_load(&rules, "/dev/zero", &text));
    assert_holds(text.data, "UTF-16");
    assert_holds(text.data, "absent: No such file");
    assert_holds(text.data, "larger than 16 MiB");
}

START_TEST(generated_rules_match)
{
    struct cg_finding findings[] = {over_read(), long_copy(), damaged_canary(0x1000), over_read()};
    findings[3].mangled = "_ZN12_GLOBAL__N_11kIPiEEvT_";
    findings[3].file = "/src/it's [x]*\n#1.cu";
    const char *expected[] = {"kind=out-of-bounds kernel=add_next file=saxpy.cu",
                              "kind=out-of-bounds api=cuMemcpyDtoH file=saxpy.cu function=fetch",
                              "kind=out-of-bounds function=main",
                              "kind=out-of-bounds kernel='(anonymous namespace)::k' file='it''s \\[x]\\*?#1.cu'"};
    cg_details_of(&details, &findings[_i]);
    cg_suppression_generate(&text, &details);
    ck_assert_str_eq(text.data, expected[_i]);
    ck_assert(suppresses(text.data, findings[_i]));
}

START_TEST(a_run_counts_what_it_suppressed_and_lists_unused_rules)
{
    write_file("rules", "kernel=add_*\n\nkind=leak\nfile=saxpy.cu\n");
    start("suppressions=rules");
    cg_report_repeats(report(over_read()), 7);
    report(over_read());
    ck_assert_int_eq(finish(), 0);
    ck_assert_str_eq(contents("stderr"),
                     "cudaguard: 0 errors, 1 suppressed. 1 of 1 launches had access checks; 3 buffers were guarded.\n"
                     "  Unused suppression at rules:3: kind=leak\n");
    assert_holds(contents("json"), "\"unused_suppressions\":[{\"line\":3,\"rule\":\"kind=leak\"}]");
}

START_TEST(a_suppressed_caller_does_not_hide_another)
{
    write_file("rules", "function=g\n");
    start("suppressions=rules:gen_suppressions=1");
    struct cg_finding finding = over_read();
    finding.stack = DEEP_STACK;
    report(finding);
    report(over_read());
    ck_assert_int_eq(finish(), 86);
    assert_holds(contents("stderr"), "\n      kind=out-of-bounds kernel=add_next file=saxpy.cu\n");
}

void add_suppression_tests(TCase *cases)
{
    tcase_add_loop_test(cases, each_field_matches, 0, CG_COUNT(matches));
    tcase_add_loop_test(cases, spellings_read_alike, 0, CG_COUNT(spellings));
    tcase_add_loop_test(cases, a_bad_line_is_refused_with_its_number, 0, CG_COUNT(refusals));
    tcase_add_test(cases, a_bad_file_is_refused);
    tcase_add_test(cases, a_file_rule_may_name_the_library_that_made_the_call);
    tcase_add_loop_test(cases, generated_rules_match, 0, 4);
    tcase_add_test(cases, a_run_counts_what_it_suppressed_and_lists_unused_rules);
    tcase_add_test(cases, a_suppressed_caller_does_not_hide_another);
}
