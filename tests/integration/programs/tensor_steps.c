/*
 * Makes and drops tensors around each launch, as a framework's step does. The arguments are the paths of the mock of
 * PyTorch's allocator, of a mock of cuBLAS, and of the code of tensor_steps.cu.
 */
#include "tests/integration/programs/program.h"
#include "tests/mocks/c10.h"
#include "tests/mocks/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma weak standin_calls
#pragma weak standin_fail

enum { THREADS = 32, LIVE = 6, STEPS = 60, CHOICES = 20 };

struct tensor {
    CUdeviceptr address;
    int words;
};

static const struct mock_torch *torch;
static struct mock *blas;
static int (*copy)(void *handle, int count, CUdeviceptr from, int from_step, CUdeviceptr to, int to_step);
static CUfunction fill, fill_loaded, fill_chosen, fill_or_assert, fill_or_trap, unchecked;
static unsigned seed;

static void start(void)
{
    void *allocator = dlopen(scenario_argument(0), RTLD_NOW), *library = dlopen(scenario_argument(1), RTLD_NOW);
    REQUIRE(allocator && library);
    torch = dlsym(allocator, "mock_torch");
    blas = dlsym(library, "mock");
    *(void **)&copy = dlsym(library, "cublasScopy_v2");
    torch->choose(MOCK_STOCK);
    use_device(0);
    CUmodule module;
    CUDA_OK(cuModuleLoad(&module, scenario_argument(2)));
    CUDA_OK(cuModuleGetFunction(&fill, module, "fill"));
    CUDA_OK(cuModuleGetFunction(&fill_loaded, module, "fill_loaded"));
    CUDA_OK(cuModuleGetFunction(&fill_chosen, module, getenv("CHOSEN_ROOT") ? "fill_chosen_root" : "fill_chosen"));
    CUDA_OK(cuModuleGetFunction(&fill_or_assert, module, "fill_or_assert"));
    CUDA_OK(cuModuleGetFunction(&fill_or_trap, module, "fill_or_trap"));
    unchecked = unchecked_word_kernel("store_words");
}

static int below(int limit)
{
    return rand_r(&seed) % limit;
}

static struct tensor new_tensor(void)
{
    int words = THREADS + below(600);
    return (struct tensor){torch->tensor(words * sizeof(int)), words};
}

static void launch(CUfunction kernel, CUstream stream, CUdeviceptr to, int64_t first, int count)
{
    LAUNCH(kernel, 1, THREADS, stream, &to, &first, &count);
}

/* The kernel also writes the first word of `marks`, which is a root of its own. */
static void launch_chosen(CUstream stream, CUdeviceptr marks, CUdeviceptr choices[CHOICES], int which, int64_t first,
                          int count)
{
    LAUNCH(fill_chosen, 1, THREADS, stream, &marks, choices, &which, &first, &count);
}

static void copy_by_library(struct tensor to, CUdeviceptr written)
{
    blas->target = written;
    REQUIRE(copy((void *)1, to.words, to.address, 1, to.address, 1) == 0);
}

/* Prints the launches and markers in steps of a kernel and a library call. The further arguments count the steps, and
 * say whether each has a third launch. */
static void added_work(void)
{
    start();
    uint64_t before = 0;
    int steps = (int)scenario_number(3);
    CUdeviceptr dropped = 0;
    for (int step = -1; step < steps; step++) {
        if (step == 0)
            before = standin_launches() + standin_calls("cuStreamWriteValue32");
        struct tensor first = new_tensor(), second = new_tensor();
        launch(fill, NULL, first.address, first.words - THREADS, THREADS);
        copy_by_library(second, second.address);
        if (strcmp(scenario_argument(4), "chosen") == 0)
            launch_chosen(NULL, first.address, (CUdeviceptr[CHOICES]){first.address, second.address, dropped}, 1,
                          second.words - THREADS, THREADS);
        else if (strcmp(scenario_argument(4), "asserting") == 0)
            launch(fill_or_assert, NULL, first.address, 0, 1);
        dropped = second.address + 512;
        torch->drop(first.address);
        torch->drop(second.address);
    }
    printf("%d\n", (int)(standin_launches() + standin_calls("cuStreamWriteValue32") - before));
}

/* The stream takes its turn after the default one, by an event or by the host. */
static void order(CUstream earlier, CUstream later)
{
    CUevent event;
    CUDA_OK(cuEventCreate(&event, 0));
    if (below(2)) {
        CUDA_OK(cuEventRecord(event, earlier));
        CUDA_OK(cuStreamWaitEvent(later, event, 0));
    } else {
        CUDA_OK(cuStreamSynchronize(earlier));
    }
    CUDA_OK(cuEventDestroy(event));
}

/* Writes the tensor's last words, and `excess` more, with one of the kinds of kernel. */
static void write_end(struct tensor to, int kind, int excess, CUstream stream)
{
    int first = to.words - THREADS + excess;
    if (kind == 0) {
        CUdeviceptr pointers = torch->tensor(sizeof(CUdeviceptr));
        CUDA_OK(cuMemsetD32Async(pointers, (unsigned)to.address, 1, stream));
        CUDA_OK(cuMemsetD32Async(pointers + 4, (unsigned)(to.address >> 32), 1, stream));
        launch(fill_loaded, stream, pointers, first, THREADS);
        if (stream)
            order(stream, NULL);
        torch->drop(pointers);
    } else if (kind == 1) {
        store_word(unchecked, stream, to.address, first + THREADS - 1, 7);
    } else if (kind == 4) {
        CUdeviceptr choices[CHOICES] = {0};
        int which = below(CHOICES);
        for (int other = 0; other < LIVE; other++)
            choices[below(CHOICES)] = to.address + 256LL * below(40) - 5120;
        choices[which] = to.address;
        launch_chosen(stream, to.address, choices, which, first, THREADS);
    } else {
        launch(kind == 2 ? fill_or_trap : fill, stream, to.address, first, THREADS);
    }
}

/* The further arguments are a seed, and the step that overruns its tensor, whose size is then printed. */
static void random_steps(void)
{
    start();
    seed = (unsigned)scenario_number(3);
    CUstream side = seed % 2 ? new_stream(CU_STREAM_NON_BLOCKING) : NULL;
    struct tensor live[LIVE] = {0};
    for (unsigned step = 0; step < STEPS; step++) {
        struct tensor *tensor = &live[below(LIVE)];
        if (tensor->address)
            torch->drop(tensor->address);
        *tensor = new_tensor();
        bool is_bug = step == scenario_number(4);
        if (below(3))
            launch(fill, NULL, tensor->address, 0, THREADS);
        else
            copy_by_library(*tensor, tensor->address + (tensor->words - 1) * sizeof(int));
        CUstream stream = below(4) ? NULL : side;
        if (stream)
            order(NULL, stream);
        write_end(*tensor, below(is_bug ? 5 : 12), is_bug, stream);
        if (stream)
            order(stream, NULL);
        if (is_bug)
            printf("%zu\n", tensor->words * sizeof(int));
        if (!below(20))
            CUDA_OK(cuCtxSynchronize());
    }
}

/* A pointer to a tensor's start or middle, by the first further argument, is used for the address that the second
 * names. */
static void jump(void)
{
    start();
    torch->drop(torch->tensor(5000));
    CUdeviceptr own = torch->tensor(400), other = torch->tensor(400), root = own + scenario_number(3);
    const char *place = scenario_argument(4);
    CUdeviceptr target = !strcmp(place, "neighbour")   ? other + 40
                         : !strcmp(place, "its_guard") ? other + 440
                         : !strcmp(place, "own_guard") ? own + 800
                                                       : other + 100000;
    launch(fill, NULL, root, (int64_t)(target - root) / 4, 1);
    torch->drop(own);
    torch->drop(other);
    launch(fill, NULL, torch->tensor(3000), 0, 1);
}

/* A kernel uses a tensor where the table last showed a smaller one, without the bounds that would come with a launch:
 * its twin is refused, or it gets a null pointer or another buffer, and the tensor's distance as an index. */
static void without_passed_bounds(void)
{
    start();
    CUdeviceptr buffer = allocate(4), tensor = torch->tensor(4);
    launch(fill, NULL, tensor, 0, 1);
    CUDA_OK(cuCtxSynchronize());
    torch->drop(tensor);
    launch(fill, NULL, torch->tensor(4), 0, 1);
    torch->drop(tensor);
    REQUIRE(torch->tensor(400) == tensor);
    if (!strcmp(scenario_argument(3), "refused")) {
        standin_fail("cuLaunchKernel", 1, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
        launch(fill, NULL, tensor, 0, THREADS);
    } else {
        CUdeviceptr root = strcmp(scenario_argument(3), "null") != 0 ? buffer : 0;
        launch(fill, NULL, root, (int64_t)(tensor - root) / 4, THREADS);
    }
    torch->drop(tensor);
}

/* The kernel chooses among as many tensors as the first further argument says. It writes the end of each, and then the
 * place that the second names. The tensors are replaced while that launch is still queued. */
static void choose_a_tensor(void)
{
    start();
    int count = (int)scenario_number(3);
    const char *place = scenario_argument(4);
    CUdeviceptr marks = torch->tensor(4), choices[CHOICES] = {0};
    launch(fill, NULL, marks, 0, 1);
    CUDA_OK(cuCtxSynchronize());
    CUdeviceptr other = torch->tensor(800);
    for (int which = count; which--;)
        choices[which] = torch->tensor(4000);
    for (int which = 0; which < count; which++)
        launch_chosen(NULL, marks, choices, which, 999, 1);
    CUdeviceptr own = choices[count / 2], target = own + 3996;
    if (!strcmp(place, "freed"))
        torch->drop(own);
    else if (!strcmp(place, "raw"))
        target = choices[count / 2] = torch->raw_alloc(400);
    else if (!strcmp(place, "null"))
        target = choices[count / 2] = 0;
    else if (!strcmp(place, "wild"))
        target = choices[count / 2] = 1ULL << 45;
    else if (strcmp(place, "end") != 0)
        target = !strcmp(place, "guard") ? own + 4000 : !strcmp(place, "other") ? other + 796 : other + 800;
    hold_stream(NULL);
    launch_chosen(NULL, marks, choices, count / 2, (int64_t)(target - choices[count / 2]) / 4, 1);
    torch->drop(other);
    if (strcmp(place, "freed") != 0)
        torch->drop(own);
    launch(fill, NULL, torch->tensor(40), 0, 1);
    launch(fill, NULL, torch->tensor(440), 0, 1);
    release_stream(NULL);
    cuCtxSynchronize();
}

static CUevent gate;
static CUdeviceptr small_tensor;

/* Work on a large tensor is still queued when a small one takes its place, and the thread ends. */
static void *replace_tensor(void *context)
{
    CUDA_OK(cuCtxSetCurrent(context));
    torch->set_stream(CU_STREAM_PER_THREAD);
    CUDA_OK(cuStreamWaitEvent(CU_STREAM_PER_THREAD, gate, 0));
    CUdeviceptr large = torch->tensor(4000);
    launch(fill, CU_STREAM_PER_THREAD, large, 100, THREADS);
    torch->drop(large);
    small_tensor = torch->tensor(400);
    launch(fill, CU_STREAM_PER_THREAD, small_tensor, 0, THREADS);
    return NULL;
}

/* The further argument is the index at which an unchecked kernel writes the thread's tensor in the end. */
static void thread_with_own_stream(void)
{
    start();
    CUcontext context;
    CUDA_OK(cuCtxGetCurrent(&context));
    CUdeviceptr buffer = allocate(4);
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    launch(fill, other, buffer, 0, 1);
    store_word(unchecked, other, buffer, 0, 7);
    CUDA_OK(cuEventCreate(&gate, 0));
    hold_stream(held);
    CUDA_OK(cuEventRecord(gate, held));
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, replace_tensor, context) && !pthread_join(thread, NULL));
    store_word(unchecked, other, buffer, 0, 7);
    CUDA_OK(cuStreamSynchronize(other));
    release_stream(held);
    CUDA_OK(cuCtxSynchronize());
    store_word(unchecked, other, small_tensor, (int64_t)scenario_number(3), 7);
}

/* Neither stream waits for the held one bare. The further argument says whose the tensors are. */
static void blocking_streams(void)
{
    start();
    CUstream first = new_stream(0), second = new_stream(0);
    bool is_legacy = !strcmp(scenario_argument(3), "legacy");
    CUstream owner = is_legacy ? NULL : second, held = is_legacy ? first : NULL;
    torch->set_stream(owner);
    store_word(unchecked, owner, torch->tensor(400), 0, 7);
    launch(fill, owner, torch->tensor(400), 0, THREADS);
    CUDA_OK(cuCtxSynchronize());
    CUdeviceptr tensor = torch->tensor(400);
    launch(fill, owner, tensor, 0, THREADS);
    if (is_legacy)
        CUDA_OK(cuMemsetD32Async(tensor, 0, 1, first));
    hold_stream(held);
    if (is_legacy)
        store_word(unchecked, second, tensor, 1, 7);
    CUDA_OK(cuStreamSynchronize(second));
    release_stream(held);
}

static void handed_over_by_query(void)
{
    start();
    CUstream owner = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    torch->set_stream(owner);
    CUdeviceptr tensor = torch->tensor(400);
    launch(fill, owner, tensor, 0, THREADS);
    while (cuStreamQuery(owner) == CUDA_ERROR_NOT_READY)
        continue;
    CUDA_OK(cuStreamQuery(owner));
    hold_stream(owner);
    store_word(unchecked, other, tensor, 100, 7);
    CUDA_OK(cuStreamSynchronize(other));
    release_stream(owner);
}

/* The second tensor takes the place of the first and its guard zone, and is read before anything has written it. */
static void reused_guard_zone(void)
{
    start();
    CUdeviceptr first = torch->tensor(400);
    store_word(unchecked, NULL, first, 0, 0);
    CUDA_OK(cuCtxSynchronize());
    uint32_t words[128];
    torch->drop(first);
    REQUIRE(torch->tensor(sizeof words) == first);
    CUDA_OK(cuMemcpyDtoH(words, first, sizeof words));
    for (size_t index = 100; index < CG_COUNT(words); index++)
        REQUIRE(words[index] == 0);
}

/* One launch among library calls kills the context, in the way that the further argument names. */
static void fault_among_library_calls(void)
{
    start();
    struct tensor tensor = new_tensor();
    for (int step = 0; step < 6; step++) {
        bool is_bug = step == 3, traps = !strcmp(scenario_argument(3), "trap");
        if (step == 1)
            hold_stream(NULL);
        copy_by_library(tensor, 0);
        if (traps)
            launch(fill_or_trap, NULL, tensor.address, 0, is_bug ? -1 : 1);
        else
            store_word(unchecked, NULL, is_bug ? 1ULL << 45 : tensor.address, 0, 7);
    }
    release_stream(NULL);
    REQUIRE(cuCtxSynchronize() != CUDA_SUCCESS);
}

/* Many tensors get their guard zones at one sync, and an unchecked kernel on another stream overruns the last. */
static void many_tensors(void)
{
    start();
    CUdeviceptr tensor = 0;
    for (int count = 0; count < 1200; count++)
        tensor = torch->tensor(400);
    launch(fill, NULL, tensor, 0, 1);
    CUDA_OK(cuStreamSynchronize(NULL));
    store_word(unchecked, new_stream(CU_STREAM_NON_BLOCKING), tensor, 100, 7);
}

/* Each step replaces a tensor after a sync, as decoding does. By the further argument, an unchecked kernel then
 * overruns the last on its stream, or on another that has run one before. Or the last steps' launches are printed. */
static void sync_at_every_step(void)
{
    enum { MANY = 1500, COUNTED = 100 };
    start();
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    const char *end = scenario_argument(3);
    CUdeviceptr tensor = 0;
    uint64_t before = 0;
    for (int step = 0; step < MANY; step++) {
        if (step == MANY - COUNTED && !strcmp(end, "count"))
            before = standin_launches();
        if (step == MANY - 1 && !strcmp(end, "other"))
            store_word(unchecked, other, tensor, 0, 7);
        CUDA_OK(cuStreamSynchronize(other));
        if (tensor)
            torch->drop(tensor);
        tensor = torch->tensor(400);
        launch(fill, NULL, tensor, 0, 1);
        CUDA_OK(cuStreamSynchronize(NULL));
    }
    if (!strcmp(end, "count"))
        printf("%d\n", (int)(standin_launches() - before));
    else
        store_word(unchecked, strcmp(end, "other") != 0 ? NULL : other, tensor, 100, 7);
}

/* Kernels that may assert take turns with others that may trap. Each gets a larger tensor than the one before, and the
 * launch with the number of the further argument fails. */
static void assertion_among_launches(void)
{
    start();
    CUdeviceptr warm = torch->tensor(4);
    launch(fill_or_assert, NULL, warm, 0, 1);
    launch(fill_or_trap, NULL, warm, 0, 1);
    CUDA_OK(cuCtxSynchronize());
    hold_stream(NULL);
    for (unsigned step = 0; step < 7; step++)
        launch(step % 3 == 2 ? fill_or_trap : fill_or_assert, NULL, torch->tensor(4 * (step + 1)), 0,
               step == scenario_number(3) ? -1 : 1);
    release_stream(NULL);
    REQUIRE(cuCtxSynchronize() != CUDA_SUCCESS);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(added_work),
                                                SCENARIO(random_steps),
                                                SCENARIO(jump),
                                                SCENARIO(many_tensors),
                                                SCENARIO(assertion_among_launches),
                                                SCENARIO(sync_at_every_step),
                                                SCENARIO(choose_a_tensor),
                                                SCENARIO(thread_with_own_stream),
                                                SCENARIO(blocking_streams),
                                                SCENARIO(handed_over_by_query),
                                                SCENARIO(reused_guard_zone),
                                                SCENARIO(without_passed_bounds),
                                                SCENARIO(fault_among_library_calls)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
