/* CUDA at the edges of a process's life, and of a context's. Each bug is one word written past a buffer. */
#include "tests/integration/programs/program.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE 1000
#define WORDS (SIZE / sizeof(uint32_t))
#define RESETS 5

static CUdeviceptr kept;
static void (*in_destructor)(void);

__attribute__((destructor)) static void destruct(void)
{
    if (in_destructor)
        in_destructor();
}

static CUdeviceptr overrun_with(CUfunction kernel, size_t size)
{
    CUdeviceptr buffer = allocate(size);
    store_word(kernel, NULL, buffer, (int64_t)(size / sizeof(uint32_t)), 1);
    return buffer;
}

static void overrun(void)
{
    overrun_with(word_kernel("store_words"), SIZE);
}

/* Only a sweep can find this one. */
static void overrun_unseen(void)
{
    overrun_with(unchecked_word_kernel("store_words"), SIZE);
}

static void work_correctly(void)
{
    CUdeviceptr buffer = allocate(SIZE);
    store_word(word_kernel("store_words"), NULL, buffer, WORDS - 1, 9);
    REQUIRE(read_word(buffer + SIZE - sizeof(uint32_t)) == 9);
    CUDA_OK(cuMemFree(buffer));
}

static void print_late_results(void)
{
    CUdeviceptr buffer = 0;
    printf("%d ", cuMemFree(kept));
    printf("%d ", cuMemAlloc(&buffer, SIZE));
    printf("%d\n", cuCtxSynchronize());
}

static void calls_in_late_exit_handler(void)
{
    REQUIRE(atexit(print_late_results) == 0);
    use_device(0);
    kept = allocate(SIZE);
}

static void calls_in_early_exit_handler(void)
{
    use_device(0);
    kept = allocate(SIZE);
    REQUIRE(atexit(print_late_results) == 0);
}

/* The handler runs after cudaguard's last sweep, but before the driver's end. */
static void calls_after_last_sweep(void)
{
    CUDA_OK(cuInit(0));
    REQUIRE(atexit(print_late_results) == 0 && atexit(work_correctly) == 0);
    use_device(0);
    kept = allocate(SIZE);
}

static void calls_in_destructor(void)
{
    use_device(0);
    kept = allocate(SIZE);
    in_destructor = print_late_results;
}

static void driver_ends_first(void)
{
    use_device(0);
    kept = allocate(SIZE);
    store_word(word_kernel("store_words"), NULL, kept, 0, 1);
    standin_shut_down();
    print_late_results();
}

static void resets(void)
{
    for (int round = 0; round < RESETS; round++) {
        size_t available = 0;
        use_device(0);
        work_correctly();
        kept = allocate(SIZE);
        CUDA_OK(round % 2 ? cuDevicePrimaryCtxReset(0) : cuDevicePrimaryCtxRelease(0));
        printf("%d ", cuMemGetInfo(&available, NULL));
        printf("%d\n", cuMemFree(kept));
    }
}

static void two_devices(void)
{
    CUcontext first = use_device(0);
    CUdeviceptr near = allocate(SIZE);
    use_device(1);
    CUdeviceptr far = allocate(SIZE);
    CUDA_OK(cuCtxEnablePeerAccess(first, 0));
    store_word(word_kernel("store_words"), NULL, near, WORDS - 1, 5);
    CUDA_OK(cuMemcpyDtoD(far, near, SIZE));
    REQUIRE(read_word(far + SIZE - sizeof(uint32_t)) == 5);
    CUDA_OK(cuMemFree(near));
    CUDA_OK(cuDevicePrimaryCtxReset(0));
    work_correctly();
    CUDA_OK(cuMemFree(far));
}

/* Takes all the memory that the driver says is free, after much has been freed. */
static void fills_the_device(void)
{
    const size_t size = 64U << 20;
    size_t available = 0;
    use_device(0);
    for (int round = 0; round < 8; round++)
        CUDA_OK(cuMemFree(allocate(size)));
    CUDA_OK(cuMemGetInfo(&available, NULL));
    for (size_t taken = size; taken <= available; taken += size)
        allocate(size);
    printf("%zu\n", available / size);
}

static void bug_in_exit_handler(void)
{
    use_device(0);
    work_correctly();
    REQUIRE(atexit(overrun_unseen) == 0);
}

static void bug_never_waited_for(void)
{
    use_device(0);
    overrun_unseen();
}

static void bug_before_reset(void)
{
    bug_never_waited_for();
    CUDA_OK(cuDevicePrimaryCtxReset(0));
}

static void bug_before_release(void)
{
    bug_never_waited_for();
    CUDA_OK(cuDevicePrimaryCtxRelease(0));
}

static void bug_after_reset(void)
{
    resets();
    use_device(0);
    overrun();
}

static void bug_after_fault_and_reset(void)
{
    use_device(0);
    store_word(word_kernel("store_words"), NULL, 0, 0, 1);
    CUDA_RETURNS(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    CUDA_OK(cuDevicePrimaryCtxReset(0));
    use_device(0);
    work_correctly();
    overrun();
}

static void bug_on_second_device(void)
{
    use_device(1);
    overrun();
    use_device(0);
    work_correctly();
}

static void bug_in_peer_memory(void)
{
    CUcontext first = use_device(0);
    CUdeviceptr buffer = allocate(SIZE);
    use_device(1);
    CUDA_OK(cuCtxEnablePeerAccess(first, 0));
    store_word(word_kernel("store_words"), NULL, buffer, WORDS, 1);
    CUDA_OK(cuCtxSynchronize());
}

/* The owner's first kernel gets the guards written, and its second has them swept. */
static void unchecked_bug_in_peer_memory(void)
{
    CUcontext first = use_device(0);
    CUdeviceptr buffer = allocate(SIZE);
    work_correctly();
    use_device(1);
    CUDA_OK(cuCtxEnablePeerAccess(first, 0));
    store_word(unchecked_word_kernel("store_words"), NULL, buffer, WORDS, 1);
    CUDA_OK(cuCtxSynchronize());
    use_device(0);
    work_correctly();
}

static void bug_in_child_forked_first(void)
{
    int status = 0;
    if (fork() == 0) {
        bug_never_waited_for();
        return;
    }
    REQUIRE(wait(&status) > 0);
    printf("%d\n", WEXITSTATUS(status));
}

/* Argument: _exit, or the number of a signal. */
static void bug_before_sudden_end(void)
{
    bug_never_waited_for();
    CUDA_OK(cuCtxSynchronize());
    if (strcmp(scenario_argument(0), "_exit") == 0)
        _exit(0);
    (void)raise((int)scenario_number(0));
}

/* Argument: how many buffers to damage. */
static void bugs_in_many_buffers(void)
{
    use_device(0);
    CUfunction kernel = unchecked_word_kernel("store_words");
    for (uint64_t i = 0; i < scenario_number(0); i++)
        overrun_with(kernel, (1 + i % 100) * sizeof(uint32_t));
    CUDA_OK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(calls_in_late_exit_handler),
        SCENARIO(calls_in_early_exit_handler),
        SCENARIO(calls_after_last_sweep),
        SCENARIO(calls_in_destructor),
        SCENARIO(driver_ends_first),
        SCENARIO(resets),
        SCENARIO(two_devices),
        SCENARIO(fills_the_device),
        SCENARIO(bug_in_exit_handler),
        SCENARIO(bug_never_waited_for),
        SCENARIO(bug_before_reset),
        SCENARIO(bug_before_release),
        SCENARIO(bug_after_reset),
        SCENARIO(bug_after_fault_and_reset),
        SCENARIO(bug_on_second_device),
        SCENARIO(bug_in_peer_memory),
        SCENARIO(unchecked_bug_in_peer_memory),
        SCENARIO(bug_in_child_forked_first),
        SCENARIO(bug_before_sudden_end),
        SCENARIO(bugs_in_many_buffers),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
