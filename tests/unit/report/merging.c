/* Merging, counting, expectations and the exit status. */
#include "libguard/report/status_file.h"
#include "tests/unit/report/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

START_TEST(one_line_of_a_kernel_is_one_finding)
{
    start("");
    struct cg_finding finding = over_read();
    cg_finding_handle first = report(finding);
    finding.site = 9;
    finding.access = CG_ACCESS_WRITE;
    finding.stack = DEEP_STACK;
    finding.allocation.address -= 512;
    ck_assert_uint_eq(report(finding), first);
    cg_report_repeats(first, 5000000000);
    finding.line++;
    ck_assert_uint_ne(report(finding), first);
    finding.kind = CG_KIND_USE_AFTER_FREE;
    report(finding);
    finding.mangled = "other";
    report(finding);
    finish();
    assert_holds(contents("json"), "\"errors\":4,");
    assert_holds(contents("json"), "[{\"id\":1,\"count\":5000000002},{\"id\":2,\"count\":1},");
    assert_holds(contents("stderr"), "\n  5000000002 times: out-of-bounds read of 4 bytes in kernel add_next(");
}

START_TEST(one_call_site_is_one_finding)
{
    start("");
    struct cg_finding finding = long_copy();
    cg_finding_handle first = report(finding);
    finding.stack = SAME_COPY_OTHER_CALLER;
    ck_assert_uint_eq(report(finding), first);
    finding.stack = LAUNCH_STACK;
    ck_assert_uint_ne(report(finding), first);
}

START_TEST(leaks_merge_by_their_whole_stack)
{
    start("");
    struct cg_finding leak = {.kind = CG_KIND_LEAK, .allocation = {true, false, 0x1000, 100, NULL, COPY_STACK, 0}};
    report(leak);
    leak.allocation.size = 28;
    report(leak);
    leak.allocation.stack = SAME_COPY_OTHER_CALLER;
    report(leak);
    ck_assert_int_eq(finish(), 86);
    assert_holds(contents("stderr"), "cudaguard: leak of a 100-byte buffer\n  at saxpy.cu:3\n");
    assert_holds(contents("stderr"), "  2 buffers leaked, 128 bytes in all, allocated at fetch(float*) (saxpy.cu:3)\n");
    assert_holds(contents("json"), "\"errors\":2,");
}

START_TEST(ten_thousand_buffers_give_a_capped_report)
{
    start("");
    for (uint64_t i = 0; i < 10001; i++)
        report(damaged_canary(0x10000 + 1024 * (i % 10000)));
    finish();
    ck_assert_uint_eq(occurrences(contents("stderr"), "cudaguard: out-of-bounds"), 100);
    ck_assert_uint_eq(occurrences(contents("stderr"), "print_limit=100 is reached"), 1);
    assert_holds(contents("stderr"), "cudaguard: 10000 errors.");
    assert_holds(contents("stderr"), "Not printed: 9900 findings");
    ck_assert_uint_eq(occurrences(contents("json"), "\"type\":\"finding\""), 10000);
}

START_TEST(a_warning_neither_fails_the_run_nor_hides_an_error)
{
    start("halt_on_error=1:print_limit=1");
    struct cg_finding finding = over_read();
    finding.severity = CG_SEVERITY_WARNING;
    report(finding);
    ck_assert(!cg_report_wants_stop());
    ck_assert_int_eq(finish(), 0);
    assert_holds(contents("stderr"), "cudaguard: warning: possible out-of-bounds read");
    assert_holds(contents("stderr"), "0 errors, 1 warning.");
    report(over_read());
    ck_assert(cg_report_wants_stop());
    assert_holds(contents("stderr"), "cudaguard: out-of-bounds read");
}

START_TEST(only_a_zero_status_is_replaced)
{
    start(_i ? "error_exitcode=0" : "error_exitcode=7");
    report(over_read());
    ck_assert_int_eq(cg_report_finish(NULL, 3), 3);
    ck_assert_int_eq(cg_report_finish(NULL, 0), _i ? 0 : 7);
    ck_assert_int_eq(cg_report_finish(NULL, 256), _i ? 256 : 7);
    ck_assert_uint_eq(occurrences(contents("json"), "\"summary\""), 1);
}

START_TEST(a_later_test_sees_a_repeat)
{
    start("");
    struct cg_finding finding = over_read();
    cg_finding_handle handle = report(finding);
    report(finding);
    ck_assert_uint_eq(cg_report_error_count(), 1);
    ck_assert_uint_eq(cg_report_error_count(), 1);
    cg_report_repeats(handle, 0);
    ck_assert_uint_eq(cg_report_finding_count(), 1);
    finding.address += 4;
    report(finding);
    ck_assert_uint_eq(cg_report_error_count(), 2);
    cg_report_repeats(handle, 10);
    ck_assert_uint_eq(cg_report_finding_count(), 3);
    ck_assert_int_eq(cg_report_get_finding(0)->offset, 4194304);
    ck_assert_int_eq(cg_report_get_finding(1)->offset, 4194308);
    ck_assert_uint_eq(cg_report_get_finding(2)->id, 1);
    ck_assert_ptr_null(cg_report_get_finding(3));
    ck_assert_uint_eq(occurrences(contents("json"), "\"finding\""), 1);
}

START_TEST(an_expected_finding_counts_nowhere)
{
    start("halt_on_error=1");
    for (int test = 0; test < 2; test++) {
        ck_assert(cg_report_expect("out-of-bounds"));
        cg_report_repeats(report(over_read()), 100);
        ck_assert_uint_eq(cg_report_end_expectations(), 0);
    }
    ck_assert(cg_report_finding_count() == 0 && !cg_report_wants_stop());
    ck_assert_int_eq(finish(), 0);
    assert_lacks(contents("json"), "\"finding\"");
    assert_holds(contents("json"), "\"errors\":0,\"warnings\":0,\"suppressed\":0,\"counts\":[]");
}

START_TEST(it_counts_again_once_it_is_not_expected)
{
    start("");
    cg_report_expect(NULL);
    cg_finding_handle handle = report(over_read());
    cg_report_end_expectations();
    cg_report_repeats(handle, 1);
    assert_holds(contents("stderr"), "out[i] = x[i] + y[i + 1];");
    cg_report_expect(NULL);
    cg_report_repeats(handle, 1);
    ck_assert_uint_eq(cg_report_end_expectations(), 0);
    ck_assert_uint_eq(cg_report_error_count(), 1);
}

START_TEST(one_expectation_covers_one_finding)
{
    start("");
    cg_report_expect("out-of-bounds");
    struct cg_finding warning = over_read();
    warning.severity = CG_SEVERITY_WARNING;
    report(warning);
    report(over_read());
    report(long_copy());
    ck_assert_uint_eq(cg_report_finding_count(), 1);
    ck_assert_str_eq(cg_report_get_finding(0)->api, "cuMemcpyDtoH");
}

START_TEST(an_unmet_expectation_fails_the_run)
{
    start("error_exitcode=0");
    ck_assert(!cg_report_expect("overflow"));
    cg_report_expect(NULL);
    cg_report_expect(NULL);
    cg_report_expect("leak");
    cg_report_repeats(report(over_read()), 1);
    ck_assert_int_eq(finish(), 1);
    assert_holds(contents("stderr"), "cudaguard: a finding was expected (leak), and none came\n");
    assert_holds(contents("stderr"), "0 errors, 2 unmet expectations.");
}

static unsigned observed;

static void observe(const struct cudaguard_finding *finding)
{
    ck_assert_ptr_eq(finding, cg_report_get_finding(0));
    assert_holds(contents("json"), finding->kind);
    observed++;
}

START_TEST(the_observer_hears_of_new_findings)
{
    start("");
    cg_report_observe(observe);
    report(over_read());
    report(over_read());
    ck_assert_uint_eq(observed, 1);
}

START_TEST(a_profiler_gets_ranges_and_red_marks)
{
    setenv("NVTX_INJECTION64_PATH", FAKE_PROFILER, 1);
    start("");
    cg_timeline_push("sweep");
    report(long_copy());
    report(long_copy());
    cg_timeline_pop();
    assert_holds(contents("timeline"),
                 "domain cudaguard\npush sweep\nmark ffff0000 cudaguard: out-of-bounds read of 28");
    assert_holds(contents("timeline"), "called from main (saxpy.cu:16)\n\npop\n");
    ck_assert_uint_eq(occurrences(contents("timeline"), "mark"), 1);
    assert_holds(contents("stderr"), "its timings include cudaguard's checks");
}

START_TEST(the_launcher_is_told_at_once)
{
    write_file("status", "");
    setenv(CG_STATUS_FILE_VARIABLE, "status", 1);
    start("");
    report(over_read());
    report(long_copy());
    char lines[128];
    int length = snprintf(lines, sizeof lines, "cuda %d\nerror %d\n", getpid(), getpid());
    ck_assert_str_eq(contents("status"), lines);
    cg_report_expect("leak");
    finish();
    snprintf(lines + length, sizeof lines - (size_t)length, "fail %d\ndone %d\n", getpid(), getpid());
    ck_assert_str_eq(contents("status"), lines);
}

START_TEST(a_forked_child_starts_afresh)
{
    start("");
    report(over_read());
    cg_report_expect("leak");
    cg_report_before_fork();
    pid_t child = fork();
    cg_report_after_fork(child == 0);
    if (child == 0) {
        cg_notice(0, "from the child");
        _exit((int)cg_report_error_count() + finish());
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    assert_lacks(contents("stderr"), "child");
    assert_lacks(contents("json"), "\"summary\"");
}

void add_merging_tests(TCase *cases)
{
    tcase_add_test(cases, one_line_of_a_kernel_is_one_finding);
    tcase_add_test(cases, one_call_site_is_one_finding);
    tcase_add_test(cases, leaks_merge_by_their_whole_stack);
    tcase_add_test(cases, ten_thousand_buffers_give_a_capped_report);
    tcase_add_test(cases, a_warning_neither_fails_the_run_nor_hides_an_error);
    tcase_add_loop_test(cases, only_a_zero_status_is_replaced, 0, 2);
    tcase_add_test(cases, a_later_test_sees_a_repeat);
    tcase_add_test(cases, an_expected_finding_counts_nowhere);
    tcase_add_test(cases, it_counts_again_once_it_is_not_expected);
    tcase_add_test(cases, one_expectation_covers_one_finding);
    tcase_add_test(cases, an_unmet_expectation_fails_the_run);
    tcase_add_test(cases, the_observer_hears_of_new_findings);
    tcase_add_test(cases, a_profiler_gets_ranges_and_red_marks);
    tcase_add_test(cases, the_launcher_is_told_at_once);
    tcase_add_test(cases, a_forked_child_starts_afresh);
}
