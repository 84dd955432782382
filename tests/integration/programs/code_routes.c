/* Every way in which the driver can be given code. Each scenario ends by storing one word past a buffer. */
#include "tests/integration/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL "store_words"
#define WORDS 100
#define LOG_SIZE 1024

static void overrun(CUfunction kernel)
{
    CUdeviceptr buffer = allocate(WORDS * sizeof(uint32_t));
    store_word(kernel, NULL, buffer, 0, 7);
    store_word(kernel, NULL, buffer, WORDS, 7);
    CUDA_OK(cuCtxSynchronize());
    printf("stored %u\n", read_word(buffer));
    CUDA_OK(cuMemFree(buffer));
}

static void overrun_module(CUmodule module)
{
    CUfunction kernel = NULL;
    CUDA_OK(cuModuleGetFunction(&kernel, module, KERNEL));
    overrun(kernel);
    CUDA_OK(cuModuleUnload(module));
}

/* Takes `image`, and spoils it before the launch as a program may. */
static void overrun_image(char *image)
{
    CUmodule module = NULL;
    use_device(0);
    CUDA_OK(cuModuleLoadData(&module, image));
    memset(image, 0, 16);
    free(image);
    overrun_module(module);
}

static void module_data(void)
{
    overrun_image(read_file(scenario_argument(0)));
}

static void module_file(void)
{
    CUmodule module = NULL;
    use_device(0);
    CUDA_OK(cuModuleLoad(&module, scenario_argument(0)));
    overrun_module(module);
}

static void module_fat_binary(void)
{
    CUmodule module = NULL;
    char *image = read_file(scenario_argument(0));
    use_device(0);
    CUDA_OK(cuModuleLoadFatBinary(&module, image));
    free(image);
    overrun_module(module);
}

static void module_with_logs(void)
{
    char info[LOG_SIZE] = "", errors[LOG_SIZE] = "";
    CUjit_option names[] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER,
                            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_MAX_REGISTERS};
    void *values[] = {info, (void *)LOG_SIZE, errors, (void *)LOG_SIZE, (void *)48};
    CUmodule module = NULL;
    char *image = read_file(scenario_argument(0));
    use_device(0);
    CUresult result = cuModuleLoadDataEx(&module, image, CG_COUNT(names), names, values);
    free(image);
    printf("result %d\ninfo %zu: %s\nerrors %zu: %s\n", result, (size_t)values[1], info, (size_t)values[3], errors);
    if (result == CUDA_SUCCESS)
        overrun_module(module);
}

/* Before there is a context. */
static CUlibrary load_library(void)
{
    static char *image;
    CUlibraryOption name = CU_LIBRARY_BINARY_IS_PRESERVED;
    CUlibrary library = NULL;
    image = read_file(scenario_argument(0));
    CUDA_OK(cuInit(0));
    CUDA_OK(cuLibraryLoadData(&library, image, NULL, NULL, 0, &name, (void *[]){(void *)1}, 1));
    use_device(0);
    return library;
}

static CUkernel kernel_in(CUlibrary library)
{
    CUkernel kernel = NULL;
    CUDA_OK(cuLibraryGetKernel(&kernel, library, KERNEL));
    return kernel;
}

static void library_kernel(void)
{
    CUlibrary library = load_library();
    overrun((CUfunction)kernel_in(library));
    CUDA_OK(cuLibraryUnload(library));
}

static void library_file(void)
{
    CUlibrary library = NULL;
    use_device(0);
    CUDA_OK(cuLibraryLoadFromFile(&library, scenario_argument(0), NULL, NULL, 0, NULL, NULL, 0));
    overrun((CUfunction)kernel_in(library));
}

static void library_module(void)
{
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CUDA_OK(cuLibraryGetModule(&module, load_library()));
    CUDA_OK(cuModuleGetFunction(&kernel, module, KERNEL));
    overrun(kernel);
}

/* The library outlives the context, and its function's handle doesn't. */
static void library_function_after_reset(void)
{
    CUkernel kernel = kernel_in(load_library());
    CUfunction function = NULL;
    CUDA_OK(cuKernelGetFunction(&function, kernel));
    store_word(function, NULL, allocate(sizeof(uint32_t)), 0, 1);
    CUDA_OK(cuCtxSynchronize());
    CUDA_OK(cuDevicePrimaryCtxReset(0));
    use_device(0);
    CUDA_OK(cuKernelGetFunction(&function, kernel));
    overrun(function);
}

#if CUDA_VERSION >= 12040
static void library_enumerated(void)
{
    CUkernel kernel = NULL;
    CUDA_OK(cuLibraryEnumerateKernels(&kernel, 1, load_library()));
    overrun((CUfunction)kernel);
}

static void module_enumerated(void)
{
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    use_device(0);
    CUDA_OK(cuModuleLoad(&module, scenario_argument(0)));
    CUDA_OK(cuModuleEnumerateFunctions(&kernel, 1, module));
    CUDA_OK(cuFuncLoad(kernel));
    overrun(kernel);
}
#endif

/* The two files in turn, many times over, so that the handles of one come again for the other. */
static void alternate(void)
{
    use_device(0);
    CUdeviceptr word = allocate(sizeof(uint32_t));
    for (int round = 0; round < 40; round++) {
        CUmodule module = NULL;
        CUfunction kernel = NULL;
        CUDA_OK(cuModuleLoad(&module, scenario_argument(round % 2)));
        CUDA_OK(cuModuleGetFunction(&kernel, module, KERNEL));
        store_word(kernel, NULL, word, 0, 1);
        CUDA_OK(cuCtxSynchronize());
        CUDA_OK(cuModuleUnload(module));
    }
    module_file();
}

static void during_capture(void)
{
    CUmodule module = NULL;
    CUgraph graph = NULL;
    use_device(0);
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_OK(cuModuleLoad(&module, scenario_argument(0)));
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    CUDA_OK(cuGraphDestroy(graph));
    overrun_module(module);
}

static char *copy_of(const void *bytes, size_t size)
{
    char *copy = malloc(size);
    REQUIRE(copy);
    return memcpy(copy, bytes, size);
}

/* The arguments are a PTX file, then another file and its CUjitInputType. */
static void driver_link(void)
{
    CUlinkState link = NULL;
    void *cubin = NULL;
    size_t size = 0;
    char *ptx = read_file(scenario_argument(0));
    use_device(0);
    CUDA_OK(cuLinkCreate(0, NULL, NULL, &link));
    CUDA_OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, "first", 0, NULL, NULL));
    free(ptx);
    CUDA_OK(cuLinkAddFile(link, (CUjitInputType)scenario_number(2), scenario_argument(1), 0, NULL, NULL));
    CUDA_OK(cuLinkComplete(link, &cubin, &size));
    char *image = copy_of(cubin, size);
    CUDA_OK(cuLinkDestroy(link));
    overrun_image(image);
}

static const struct scenario scenarios[] = {
    SCENARIO(module_data),        SCENARIO(module_file),
    SCENARIO(module_fat_binary),  SCENARIO(module_with_logs),
    SCENARIO(library_kernel),     SCENARIO(library_file),
    SCENARIO(library_module),     SCENARIO(library_function_after_reset),
#if CUDA_VERSION >= 12040
    SCENARIO(library_enumerated), SCENARIO(module_enumerated),
#endif
    SCENARIO(alternate),          SCENARIO(during_capture),
    SCENARIO(driver_link),
};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
