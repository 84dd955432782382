/* Ways in which a program could notice that its kernel has a twin. */
#include "tests/integration/programs/program.h"

#include <dlfcn.h>
#include <string.h>

static const char *const names[] = {"store_words", "load_words"};

static void require_own_name(const char *name)
{
    REQUIRE(strcmp(name, names[0]) == 0 || strcmp(name, names[1]) == 0);
}

static void list_kernels(void)
{
    use_device(0);
    CUmodule module;
    CUlibrary library;
    CUfunction functions[4] = {0};
    CUkernel kernels[4] = {0};
    unsigned count;
    const char *name;
    CUDA_OK(cuModuleLoadData(&module, word_kernels));
    CUDA_OK(cuLibraryLoadData(&library, word_kernels, NULL, NULL, 0, NULL, NULL, 0));
    CUDA_OK(cuModuleGetFunctionCount(&count, module));
    REQUIRE(count == CG_COUNT(names));
    CUDA_OK(cuLibraryGetKernelCount(&count, library));
    REQUIRE(count == CG_COUNT(names));
    CUDA_OK(cuModuleEnumerateFunctions(functions, count, module));
    CUDA_OK(cuLibraryEnumerateKernels(kernels, count, library));
    REQUIRE(!functions[count] && !kernels[count]);
    CUdeviceptr word = allocate(4);
    for (unsigned i = 0; i < count; i++) {
        CUDA_OK(cuFuncGetName(&name, functions[i]));
        require_own_name(name);
        CUDA_OK(cuFuncLoad(functions[i]));
        CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuFuncGetParamInfo(functions[i], 3, &(size_t){0}, &(size_t){0}));
        if (strcmp(name, names[0]) == 0)
            store_word(functions[i], NULL, word, 0, 1);
        CUDA_OK(cuKernelGetName(&name, kernels[i]));
        require_own_name(name);
        if (strcmp(name, names[0]) == 0)
            store_word((CUfunction)kernels[i], NULL, word, 0, 1);
    }
    REQUIRE(read_word(word) == 1);
}

static void ask_for_much_shared_memory(void)
{
    enum { SHARED = 60000 };
    use_device(0);
    CUfunction store = word_kernel("store_words");
    CUdeviceptr word = allocate(4);
    void *parameters[] = {&word, &(int64_t){0}, &(uint32_t){5}};
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, SHARED, NULL, parameters, NULL));
    CUDA_OK(cuFuncSetAttribute(store, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, SHARED));
    CUDA_OK(cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, SHARED, NULL, parameters, NULL));
    REQUIRE(read_word(word) == 5);
}

/* The argument is the index to write, in a buffer of two words. */
static void launch_with_buffer(void)
{
    use_device(0);
    struct {
        CUdeviceptr to;
        int64_t first;
        uint32_t value;
    } packed = {allocate(8), (int64_t)scenario_number(0), 5};
    for (size_t size = 20; size <= sizeof packed; size += 4) {
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                         CU_LAUNCH_PARAM_END};
        packed.value++;
        CUresult result = cuLaunchKernel(word_kernel("store_words"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra);
        REQUIRE(result == CUDA_SUCCESS ? packed.first > 1 || read_word(packed.to + 4) == packed.value : size > 20);
    }
    CUDA_OK(cuCtxSynchronize());
}

/* The same argument. dlvsym finds the C library's own dlsym, which knows nothing of hooks. */
static void launch_past_the_hooks(void)
{
    use_device(0);
    void *(*find)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");
    REQUIRE(find);
    __typeof__(cuLaunchKernel) *launch = find(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    CUfunction store = word_kernel("store_words");
    CUdeviceptr words = allocate(8);
    store_word(store, NULL, words, 0, 1);
    void *parameters[] = {&words, &(int64_t){(int64_t)scenario_number(0)}, &(uint32_t){5}, (void *)1, (void *)1};
    CUDA_OK(launch(store, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    CUDA_OK(cuCtxSynchronize());
    REQUIRE(scenario_number(0) > 1 || read_word(words + 4) == 5);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(list_kernels), SCENARIO(ask_for_much_shared_memory),
                                                SCENARIO(launch_with_buffer), SCENARIO(launch_past_the_hooks)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
