#include "tests/integration/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { USAGE_STATUS = 2, CUDA_FAILED_STATUS, WRONG_RESULT_STATUS };

/* Lets the programs start on a real driver. */
#pragma weak standin_machine_code
#pragma weak standin_hold
#pragma weak standin_release

extern const char word_machine_code[];

/* Spins until flags[0] is set. After five seconds it gives up, and sets flags[1]. */
static const char waiting_kernel[] = ".version 7.8\n"
                                     ".target sm_75\n"
                                     ".address_size 64\n"
                                     ".visible .entry wait_for_flag(.param .u64 flags)\n"
                                     "{\n"
                                     "    .reg .pred %done;\n"
                                     "    .reg .b32 %flag;\n"
                                     "    .reg .b64 %flags, %deadline, %now;\n"
                                     "    ld.param.u64 %flags, [flags];\n"
                                     "    mov.u64 %now, %globaltimer;\n"
                                     "    add.u64 %deadline, %now, 5000000000;\n"
                                     "$again:\n"
                                     "    ld.volatile.global.u32 %flag, [%flags];\n"
                                     "    setp.ne.u32 %done, %flag, 0;\n"
                                     "    @%done ret;\n"
                                     "    mov.u64 %now, %globaltimer;\n"
                                     "    setp.gt.u64 %done, %now, %deadline;\n"
                                     "    @!%done bra $again;\n"
                                     "    st.volatile.global.u32 [%flags+4], 1;\n"
                                     "    ret;\n"
                                     "}\n";

static volatile uint32_t *hold_flags;
static char **arguments;
static int argument_count;

void require_result(CUresult result, CUresult expected, const char *call, const char *file, int line)
{
    if (result == expected)
        return;
    (void)fprintf(stderr, "%s:%d: %s returned %d, not %d\n", file, line, call, result, expected);
    exit(CUDA_FAILED_STATUS);
}

void wrong_result(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: wrong result: %s\n", file, line, condition);
    exit(WRONG_RESULT_STATUS);
}

void end_without_last_sweep(void)
{
    syscall(SYS_exit_group, 0);
    abort();
}

int run_scenario(const struct scenario *scenarios, size_t count, int argc, char **argv)
{
    for (size_t i = 0; i < count && argc > 1; i++) {
        if (strcmp(scenarios[i].name, argv[1]) == 0) {
            arguments = argv + 2;
            argument_count = argc - 2;
            scenarios[i].run();
            return 0;
        }
    }
    (void)fprintf(stderr, "usage: %s SCENARIO [ARGUMENT...]\n", argv[0]);
    for (size_t i = 0; i < count; i++)
        printf("%s\n", scenarios[i].name);
    return USAGE_STATUS;
}

const char *scenario_argument(int index)
{
    REQUIRE(index < argument_count);
    return arguments[index];
}

uint64_t scenario_number(int index)
{
    return strtoull(scenario_argument(index), NULL, 0);
}

CUcontext use_device(int ordinal)
{
    CUdevice device = 0;
    CUcontext context = NULL;
    CUDA_OK(cuInit(0));
    CUDA_OK(cuDeviceGet(&device, ordinal));
    CUDA_OK(cuDevicePrimaryCtxRetain(&context, device));
    CUDA_OK(cuCtxSetCurrent(context));
    return context;
}

CUcontext new_context(CUdevice device)
{
    CUcontext context = NULL;
    CUDA_OK(cuInit(0));
#if CUDA_VERSION >= 13000
    CUDA_OK(cuCtxCreate(&context, NULL, 0, device));
#else
    CUDA_OK(cuCtxCreate(&context, 0, device));
#endif
    return context;
}

CUdeviceptr allocate(size_t size)
{
    CUdeviceptr address = 0;
    CUDA_OK(cuMemAlloc(&address, size));
    return address;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream = NULL;
    CUDA_OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    CUDA_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA_OK(cuGraphDestroy(graph));
    return executable;
}

uint32_t read_word(CUdeviceptr address)
{
    uint32_t word = 0;
    CUDA_OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

char *read_file(const char *path)
{
    FILE *file = fopen(path, "rbe");
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    char *bytes = calloc(1, size + 1);
    REQUIRE(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size && fclose(file) == 0);
    return bytes;
}

CUfunction load_kernel(const void *image, const char *name)
{
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CUDA_OK(cuModuleLoadData(&module, image));
    CUDA_OK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

CUfunction word_kernel(const char *name)
{
    return load_kernel(word_kernels, name);
}

CUfunction unchecked_word_kernel(const char *name)
{
    if (!standin_machine_code)
        return load_kernel(word_machine_code, name);
    void *image = standin_machine_code(word_kernels, NULL);
    CUfunction kernel = load_kernel(image, name);
    free(image);
    return kernel;
}

void store_word(CUfunction kernel, CUstream stream, CUdeviceptr to, int64_t index, uint32_t value)
{
    LAUNCH(kernel, 1, 1, stream, &to, &index, &value);
}

void hold_stream(CUstream stream)
{
    if (standin_hold) {
        standin_hold(stream);
        return;
    }
    void *flags;
    CUDA_OK(cuMemHostAlloc(&flags, 2 * sizeof *hold_flags, CU_MEMHOSTALLOC_DEVICEMAP));
    hold_flags = memset(flags, 0, 2 * sizeof *hold_flags);
    LAUNCH(load_kernel(waiting_kernel, "wait_for_flag"), 1, 1, stream, &flags);
}

void release_stream(CUstream stream)
{
    if (standin_release) {
        standin_release(stream);
        return;
    }
    bool gave_up = hold_flags[1];
    REQUIRE(!gave_up);
    hold_flags[0] = 1;
}
