/* Uses CUDA, and then exits, on a thread that has little stack left. The argument is how many bytes. */
#include "tests/integration/programs/program.h"

#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>

#define STACK_SIZE (256 << 10)
#define WORDS 5

static CUfunction open_kernel, closed_kernel;
static void (*work)(void);

static void store_at(int64_t index)
{
    CUfunction kernels[] = {open_kernel, closed_kernel};
    for (size_t i = 0; i < CG_COUNT(kernels); i++) {
        CUdeviceptr words = allocate(WORDS * sizeof(uint32_t));
        store_word(kernels[i], NULL, words, index, 1);
        CUDA_OK(cuCtxSynchronize());
        CUDA_OK(cuMemFree(words));
    }
}

static void work_correctly(void)
{
    store_at(WORDS - 1);
}

static void make_each_kind_of_finding(void)
{
    uint32_t host[WORDS + 1];
    store_at(WORDS);
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH(host, allocate(WORDS * sizeof(uint32_t)), sizeof host));
    store_word(closed_kernel, NULL, 0, 0, 1);
    CUDA_RETURNS(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
}

/* A thread's stack can't be as small as we want, so the rest of it is used up. */
static void *run_with_little_stack(void *context)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    REQUIRE(pthread_getattr_np(pthread_self(), &attributes) == 0);
    REQUIRE(pthread_attr_getstack(&attributes, &lowest, &size) == 0 && pthread_attr_destroy(&attributes) == 0);
    volatile char *filler = alloca((size_t)((char *)&size - (char *)lowest) - scenario_number(0));
    *filler = 0;
    CUDA_OK(cuCtxSetCurrent(context));
    work();
    exit(*filler);
}

static void on_thread(void (*function)(void))
{
    CUcontext context = use_device(0);
    open_kernel = word_kernel("store_words");
    closed_kernel = unchecked_word_kernel("store_words");
    work = function;
    pthread_attr_t attributes;
    pthread_t thread;
    REQUIRE(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0);
    REQUIRE(pthread_attr_setguardsize(&attributes, STACK_SIZE) == 0);
    REQUIRE(pthread_create(&thread, &attributes, run_with_little_stack, context) == 0);
    pthread_join(thread, NULL);
}

static void correct(void)
{
    on_thread(work_correctly);
}

static void faulty(void)
{
    on_thread(make_each_kind_of_finding);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(correct), SCENARIO(faulty)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
