/*
 * sudden_ends SCENARIO INDEX KERNEL: stores a word at INDEX in a buffer of five, by an `open` or a `closed` kernel, and
 * ends in the scenario's way without having waited for it.
 */
#include "tests/integration/programs/program.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS 5
#define OWN_STATUS 7
#define FEW_DESCRIPTORS 64
#define POLL_US 1000
#define TIME_TO_ENTER_THE_DRIVER_US 200000

static CUfunction kernel;
static CUdeviceptr words;

static void prepare(void)
{
    use_device(0);
    bool is_open = strcmp(scenario_argument(1), "open") == 0;
    kernel = is_open ? word_kernel("store_words") : unchecked_word_kernel("store_words");
    words = allocate(WORDS * sizeof(uint32_t));
}

static void store(void)
{
    if (!kernel)
        prepare();
    store_word(kernel, NULL, words, (int64_t)scenario_number(0), 1);
}

static void by_exit_at_once(void)
{
    store();
    _exit(EXIT_SUCCESS);
}

static void by_iso_exit(void)
{
    store();
    _Exit(EXIT_SUCCESS);
}

static void by_quick_exit(void)
{
    store();
    quick_exit(EXIT_SUCCESS);
}

static void leave_at_once(void)
{
    _exit(EXIT_SUCCESS);
}

static void in_late_exit_handler(void)
{
    REQUIRE(atexit(leave_at_once) == 0);
    store();
}

static void exit_on_signal(int number)
{
    if (number != SIGUSR2)
        exit(EXIT_SUCCESS); // NOLINT(bugprone-signal-handler): programs do call exit from handlers
    _exit(EXIT_SUCCESS);
}

static pthread_t main_thread;
static _Atomic bool is_waiting;
static int signal_to_send;

static void *interrupt_and_release(void *stream)
{
    while (!is_waiting)
        usleep(POLL_US);
    usleep(TIME_TO_ENTER_THE_DRIVER_US);
    pthread_kill(main_thread, signal_to_send);
    release_stream(stream);
    return NULL;
}

static void during_a_wait(int number)
{
    pthread_t thread;
    prepare();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    main_thread = pthread_self();
    signal_to_send = number;
    REQUIRE(signal(number, exit_on_signal) != SIG_ERR);
    hold_stream(stream);
    store_word(kernel, stream, words, (int64_t)scenario_number(0), 1);
    REQUIRE(pthread_create(&thread, NULL, interrupt_and_release, stream) == 0);
    is_waiting = true;
    CUDA_OK(cuCtxSynchronize());
    pause();
}

static void by_exit_in_handler(void)
{
    during_a_wait(SIGUSR1);
}

static void by_exit_at_once_in_handler(void)
{
    during_a_wait(SIGUSR2);
}

/* The signal comes at any point of our work, also while we or malloc hold a lock. INDEX picks that point. */
static void by_exit_at_any_moment(void)
{
    prepare();
    REQUIRE(signal(SIGALRM, exit_on_signal) != SIG_ERR);
    ualarm(POLL_US + (useconds_t)scenario_number(0), 0);
    for (;;) {
        CUdeviceptr more = allocate(sizeof(uint32_t));
        store_word(kernel, NULL, more, 0, 1);
        CUDA_OK(cuCtxSynchronize());
        CUDA_OK(cuMemFree(more));
    }
}

static void after_a_fault(void)
{
    prepare();
    store_word(kernel, NULL, 0, 0, 1);
    _exit(EXIT_SUCCESS);
}

static void after_vfork(void)
{
    prepare();
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): this is what is tested
    if (child == 0)
        _exit(EXIT_SUCCESS);
    REQUIRE(waitpid(child, NULL, 0) == child);
    store();
}

static void without_descriptors(void)
{
    prepare();
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FEW_DESCRIPTORS, FEW_DESCRIPTORS}) == 0);
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    by_exit_at_once();
}

/* A limit on the size of files refuses each write, as a full disk does. */
static void without_disk_space(void)
{
    prepare();
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    by_exit_at_once();
}

static void by_exec(void)
{
    store();
    execlp("true", "true", NULL);
}

static void by_sigkill(void)
{
    store();
    (void)raise(SIGKILL);
}

static void failing_beside_stuck_kernel(void)
{
    prepare();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    hold_stream(stream);
    store_word(kernel, stream, words, 0, 1);
    _exit(OWN_STATUS);
}

static void before_any_context(void)
{
    CUDA_OK(cuInit(0));
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(by_exit_at_once),
        SCENARIO(by_iso_exit),
        SCENARIO(by_quick_exit),
        SCENARIO(in_late_exit_handler),
        SCENARIO(by_exit_in_handler),
        SCENARIO(by_exit_at_once_in_handler),
        SCENARIO(by_exit_at_any_moment),
        SCENARIO(after_a_fault),
        SCENARIO(after_vfork),
        SCENARIO(without_descriptors),
        SCENARIO(without_disk_space),
        SCENARIO(by_exec),
        SCENARIO(by_sigkill),
        SCENARIO(failing_beside_stuck_kernel),
        SCENARIO(before_any_context),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
