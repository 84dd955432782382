/* For the launcher's tests: one error, and then each way in which a process can hide it from its parent. */
#include "tests/integration/programs/program.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define WORDS 5
#define MAX_DESCRIPTORS 1024

static void store_at(int64_t index)
{
    use_device(0);
    CUdeviceptr words = allocate(WORDS * sizeof(uint32_t));
    store_word(word_kernel("store_words"), NULL, words, index, 1);
    CUDA_OK(cuCtxSynchronize());
    CUDA_OK(cuMemFree(words));
}

static void clean(void)
{
    store_at(WORDS - 1);
}

static void load_cleanly(void)
{
    use_device(0);
    CUdeviceptr words = allocate(sizeof(uint32_t));
    LAUNCH(word_kernel("load_words"), 1, 1, NULL, &words, &words, &(int64_t){0});
    CUDA_OK(cuCtxSynchronize());
}

static void overrun(void)
{
    store_at(WORDS);
}

static void overrun_and_exit_at_once(void)
{
    overrun();
    _exit(EXIT_SUCCESS);
}

static void overrun_and_be_killed(void)
{
    overrun();
    raise(SIGKILL);
}

static void overrun_and_fail(void)
{
    overrun();
    exit((int)scenario_number(0));
}

static void overrun_as_a_daemon(void)
{
    for (int descriptor = 0; descriptor < MAX_DESCRIPTORS; descriptor++)
        close(descriptor);
    REQUIRE(chdir("/") == 0 && setsid() > 0);
    overrun_and_exit_at_once();
}

static void launch_unchecked(void)
{
    use_device(0);
    store_word(unchecked_word_kernel("store_words"), NULL, allocate(sizeof(uint32_t)), 0, 1);
    CUDA_OK(cuCtxSynchronize());
}

static void use_cuda_and_linger(void)
{
    clean();
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(clean),
        SCENARIO(load_cleanly),
        SCENARIO(overrun),
        SCENARIO(overrun_and_exit_at_once),
        SCENARIO(overrun_and_be_killed),
        SCENARIO(overrun_and_fail),
        SCENARIO(overrun_as_a_daemon),
        SCENARIO(launch_unchecked),
        SCENARIO(use_cuda_and_linger),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
