/* Makes findings, and then treats its descriptors, its folder or its life as programs do. */
#include "tests/integration/programs/program.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void long_copy(void)
{
    use_device(0);
    char host[28];
    cuMemcpyDtoH(host, allocate(20), sizeof host);
}

static void overrun(void)
{
    use_device(0);
    store_word(word_kernel("store_words"), NULL, allocate(20), 5, 1);
    CUDA_OK(cuCtxSynchronize());
}

static void then_abort(void)
{
    overrun();
    abort();
}

static void then_exit_at_once(void)
{
    overrun();
    _exit(0);
}

static void then_be_killed(void)
{
    overrun();
    raise(SIGKILL);
}

static void as_a_daemon(void)
{
    use_device(0);
    REQUIRE(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    for (int file = 0; file < 256; file++)
        close(file);
    for (int file = 0; file < 16; file++)
        REQUIRE(open("data", O_WRONLY | O_CREAT | O_CLOEXEC, 0600) >= 0);
    long_copy();
}

/* Under access_checks=0, each is a finding of its own. */
static void damage_buffers(void)
{
    use_device(0);
    CUfunction store = word_kernel("store_words");
    size_t count = scenario_number(0);
    CUdeviceptr *buffers = calloc(count, sizeof *buffers);
    REQUIRE(buffers);
    for (size_t i = 0; i < count; i++)
        buffers[i] = allocate(20);
    for (size_t i = 0; i < count; i++)
        store_word(store, NULL, buffers[i], 5, 1);
    free(buffers);
    CUDA_OK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(long_copy),      SCENARIO(overrun),     SCENARIO(then_abort),    SCENARIO(then_exit_at_once),
        SCENARIO(then_be_killed), SCENARIO(as_a_daemon), SCENARIO(damage_buffers)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
