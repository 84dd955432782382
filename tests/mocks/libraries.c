/*
 * Stands in for any of NVIDIA's libraries. tests/library_calls.py compiles it under their names, and makes the
 * functions that aren't defined here aliases of mock_work or mock_nothing.
 */
#include "tests/mocks/libraries.h"

#include <dlfcn.h>

/* The functions have the real ones' parameters, and use few. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

#define INVALID_VALUE 7

struct mock mock = {.ranks = 1};

static const char code[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                           ".visible .entry library_kernel(.param .u64 target)\n{\n"
                           ".reg .pred %p;\n.reg .b64 %rd;\n.reg .b32 %r;\n"
                           "ld.param.u64 %rd, [target];\nsetp.ne.u64 %p, %rd, 0;\nmov.u32 %r, 1;\n"
                           "@%p st.global.u32 [%rd], %r;\nret;\n}\n";

static int pointer_mode, group_depth;

int mock_nothing(void)
{
    return 0;
}

int mock_work(void)
{
    static CUfunction kernel;
    CUmodule module;
    mock.calls++;
    if (mock.status || mock.is_idle || group_depth)
        return mock.status;
    if (mock.copy_bytes && cuMemcpyDtoD(mock.copy_to, mock.copy_from, mock.copy_bytes))
        return INVALID_VALUE;
    if (!kernel && (cuModuleLoadData(&module, code) || cuModuleGetFunction(&kernel, module, "library_kernel")))
        return INVALID_VALUE;
    return (int)cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, mock.stream, (void *[]){&mock.target}, NULL);
}

int mock_create(uintptr_t *handle)
{
    *handle = 1;
    return 0;
}

int mock_new_plan(int *plan)
{
    *plan = 1;
    return 0;
}

int mock_get_stream(void *handle, CUstream *stream)
{
    *stream = mock.stream;
    return !handle;
}

int mock_get_mode(void *handle, int *mode)
{
    *mode = pointer_mode;
    return !handle;
}

int cublasSetPointerMode_v2(void *handle, int mode)
{
    pointer_mode = mode;
    return !handle;
}

/* A function that the tables lack. */
int cublasRotmEx(void)
{
    return mock_work();
}

int cudnnBackendCreateDescriptor(int type, uintptr_t *descriptor)
{
    static uintptr_t last;
    *descriptor = ++last;
    return type < 0;
}

/* This has the most arguments of all, and a floating-point one among them. */
#define SEVEN(name)                                                                                             \
    uint64_t name##0, uint64_t name##1, uint64_t name##2, uint64_t name##3, uint64_t name##4, uint64_t name##5, \
        uint64_t name##6
int cudnnBatchNormalizationBackwardEx(SEVEN(a), SEVEN(b), SEVEN(c), double epsilon, SEVEN(d), uint64_t last)
{
    mock.reals[0] = epsilon;
    mock.last_argument = last;
    return mock_work();
}

int curandGenerateNormal(void *generator, float *output, size_t count, float mean, float deviation)
{
    mock.reals[0] = mean;
    mock.reals[1] = deviation;
    return mock_work();
}

/* NCCL's own CUDA runtime looks the driver up like this, on its first use. */
int ncclCommInitAll(uintptr_t *comm)
{
    *comm = 1;
    return !dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
}

int ncclCommCount(void *comm, int *ranks)
{
    *ranks = mock.ranks;
    return 0;
}

int ncclCommUserRank(void *comm, int *rank)
{
    *rank = mock.rank;
    return 0;
}

int ncclGroupStart(void)
{
    group_depth++;
    return 0;
}

int ncclGroupEnd(void)
{
    group_depth--;
    return mock_work();
}
// NOLINTEND(misc-unused-parameters)
