/* No finding is lost, and the program isn't harmed, whatever happens to files, descriptors and memory. */
#include "tests/unit/report/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const unwritable[] = {"json_file=/dev/full:log_file=/dev/full", "json_file=no/json:log_file=no/log",
                                         "json_file=.:log_file=.", "json_file=fifo:log_file=fifo"};

START_TEST(an_unwritable_log_falls_back_to_stderr)
{
    ck_assert_int_eq(mkfifo("fifo", 0600), 0);
    start(unwritable[_i]);
    errno = EDOM;
    report(over_read());
    ck_assert_int_eq(errno, EDOM);
    ck_assert_int_eq(finish(), 86);
    const char *text = contents("stderr");
    ck_assert_uint_eq(occurrences(text, "so that log goes to stderr"), 2);
    assert_holds(text, "{\"type\":\"finding\"");
    assert_holds(text, "cudaguard: out-of-bounds read");
    assert_holds(text, "cudaguard: 1 error.");
}

START_TEST(a_log_line_that_did_not_fit_spoils_no_other)
{
    static char filler[20000];
    memset(filler, '\n', sizeof filler - 1);
    write_file("json", filler);
    start("");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){strlen(contents("json")) + 30, before.rlim_max});
    report(over_read());
    setrlimit(RLIMIT_FSIZE, &before);
    finish();
    assert_holds(contents("stderr"), "{\"type\":\"finding\"");
    assert_holds(contents("json"), "\n{\"type\":\"summary\"");
}

START_TEST(a_closed_pipe_raises_no_signal)
{
    start("");
    int ends[2];
    ck_assert(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    signal(SIGPIPE, SIG_DFL);
    report(over_read());
    sigset_t signals;
    ck_assert(sigpending(&signals) == 0 && !sigismember(&signals, SIGPIPE));
    ck_assert(pthread_sigmask(SIG_BLOCK, NULL, &signals) == 0 && !sigismember(&signals, SIGPIPE));
    assert_holds(contents("json"), "\"finding\"");
}

START_TEST(a_file_that_took_descriptor_2_is_left_alone)
{
    start("");
    close(STDERR_FILENO);
    ck_assert_int_eq(open("data", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
    report(over_read());
    ck_assert_str_eq(contents("data"), "");
}

START_TEST(logs_stay_put_when_the_program_moves)
{
    start("log_file=log");
    ck_assert(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    report(over_read());
    assert_holds(contents("../log"), "out[i] = x[i] + y[i + 1];");
    assert_holds(contents("../json"), "\"finding\"");
    ck_assert_str_eq(contents("../stderr"), "");
}

static void finish_and_exit(int number)
{
    (void)number;
    _exit(finish()); // NOLINT(bugprone-signal-handler): programs do call exit from handlers
}

START_TEST(a_handler_may_exit_in_the_middle_of_a_report)
{
    start("");
    int ends[2];
    ck_assert(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    /* The write of the report itself raises the signal. */
    signal(SIGIO, finish_and_exit);
    ck_assert(fcntl(ends[0], F_SETOWN, getpid()) == 0 && fcntl(ends[0], F_SETFL, O_ASYNC) == 0);
    tear_down();
    report(over_read());
}

START_TEST(an_abandoned_report_needs_no_memory)
{
    start("");
    report(over_read());
    allocations_until_failure = 2;
    int status = cg_report_abandon(0);
    unsigned left = allocations_until_failure;
    allocations_until_failure = 0;
    ck_assert(status == 86 && left == 2);
    assert_holds(contents("stderr"), "cudaguard: 1 error so far. The process ended suddenly");
}

enum { MORE_THAN_A_REPORT_ALLOCATES = 64 };

START_TEST(no_finding_is_lost_for_want_of_memory)
{
    start("gen_suppressions=1");
    stay_out_of_memory = _i % 2;
    allocations_until_failure = (unsigned)_i / 2 + 1;
    cg_report_repeats(report(over_read()), 1);
    int status = finish();
    bool reached_failure = allocations_until_failure <= 1;
    allocations_until_failure = 0;
    ck_assert(_i / 2 + 1 < MORE_THAN_A_REPORT_ALLOCATES || !reached_failure);
    ck_assert_int_eq(status, 86);
    ck_assert_uint_eq(cg_report_error_count(), 1);
    assert_holds(contents("stderr"), "cudaguard: out-of-bounds");
    assert_holds(contents("stderr"), "cudaguard: 1 error");
    assert_holds(contents("json"), "\"id\":1,\"severity\":\"error\",\"kind\":\"out-of-bounds\"");
    assert_holds(contents("json"), "\"errors\":1");
    ck_assert_uint_eq(occurrences(contents("json"), "}\n"), 3);
}

static void *report_many(void *unused)
{
    for (uint64_t i = 0; i < 200; i++) {
        report(over_read());
        report(damaged_canary(0x1000 * (i + 1)));
    }
    return unused;
}

START_TEST(threads_share_one_merger)
{
    start("");
    pthread_t threads[8];
    for (size_t i = 0; i < CG_COUNT(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, report_many, NULL), 0);
    for (size_t i = 0; i < CG_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    finish();
    assert_holds(contents("json"), "\"errors\":201,");
    assert_holds(contents("json"), "{\"id\":1,\"count\":1600}");
    ck_assert_uint_eq(occurrences(contents("json"), "}\n{\"type\":\"finding\""), 201);
}

void add_survival_tests(TCase *cases)
{
    tcase_add_loop_test(cases, an_unwritable_log_falls_back_to_stderr, 0, CG_COUNT(unwritable));
    tcase_add_test(cases, a_log_line_that_did_not_fit_spoils_no_other);
    tcase_add_test(cases, a_closed_pipe_raises_no_signal);
    tcase_add_test(cases, a_file_that_took_descriptor_2_is_left_alone);
    tcase_add_test(cases, logs_stay_put_when_the_program_moves);
    tcase_add_loop_test(cases, no_finding_is_lost_for_want_of_memory, 0, 2 * MORE_THAN_A_REPORT_ALLOCATES);
    tcase_add_exit_test(cases, a_handler_may_exit_in_the_middle_of_a_report, 86);
    tcase_add_test(cases, an_abandoned_report_needs_no_memory);
    tcase_add_test(cases, threads_share_one_merger);
}
