/* Calls the mocks of NVIDIA's libraries. test_library_calls.py links it to one of them, as a program or as a plugin. */
#define CUDAGUARD_OPTIONAL
#include "libguard/include/cudaguard.h"
#include "tests/mocks/libraries.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(4)))
#define OK(call) REQUIRE((call) == 0)
#define HANDLE ((void *)1)

typedef CUdeviceptr on_device;
typedef int gemm_function(void *, int, int, int, int, int, const float *, on_device, int, on_device, int, const float *,
                          on_device, int);

/* Each test's mock has only one library's functions. */
#define IMPORT __attribute__((weak))
IMPORT gemm_function cublasSgemm_v2;
IMPORT int cublasSgemmBatched(void *, int, int, int, int, int, const float *, on_device, int, on_device, int,
                              const float *, on_device, int, int);
IMPORT int cublasSgemmGroupedBatched(void *, ...);
IMPORT int cublasSaxpy_v2(void *, int, const float *, on_device, int, on_device, int);
IMPORT int cublasScopy_v2_64(void *, int64_t, on_device, int64_t, on_device, int64_t);
IMPORT int cublasSetPointerMode_v2(void *, int), cublasRotmEx(void);
IMPORT int cusolverDnSgetrs(void *, int, int, int, on_device, int, on_device, on_device, int, on_device);
IMPORT int curandGenerateNormal(void *, on_device, size_t, float, float);
IMPORT int cufftPlan1d(int *, int, int, int), cufftExecC2C(int, on_device, on_device, int), cufftDestroy(int);
IMPORT int cufftXtSetCallback(int, void *, int, void *);
IMPORT int cudnnBatchNormalizationBackwardEx(long, ...), cudnnBackendCreateDescriptor(int, void **);
IMPORT int cudnnBackendSetAttribute(void *, int, int, int64_t, const void *),
    cudnnBackendExecute(void *, void *, void *);
IMPORT int ncclCommInitAll(void **), ncclGroupStart(void), ncclGroupEnd(void);
IMPORT int ncclAllGather(on_device, on_device, size_t, int, void *, CUstream);
IMPORT int ncclReduce(on_device, on_device, size_t, int, int, int, void *, CUstream);

static const float one = 1, zero = 0, minus_zero = -0.0F;
static const char *variant;

static int is(const char *name)
{
    return !strcmp(variant, name);
}

static on_device floats(size_t count)
{
    on_device address;
    OK(cuMemAlloc(&address, count * sizeof(float)));
    return address;
}

static on_device holding(const void *bytes, size_t size)
{
    on_device address = floats(size / sizeof(float));
    OK(cuMemcpyHtoD(address, bytes, size));
    return address;
}

/* A is 5 by 3, and needs 37 floats. C is 5 by 7. */
static int multiply(gemm_function *gemm, const float *alpha, int k, on_device a, on_device c)
{
    static on_device b;
    b = b ? b : floats(21);
    return gemm(HANDLE, 0, 0, 5, 7, k, alpha, a, 16, b, 3, &zero, c, 5); /* the call */
}

static void product(void)
{
    gemm_function *gemm = cublasSgemm_v2;
    const char *library = getenv("LOOK_UP_IN");
    if (library)
        gemm = (gemm_function *)dlsym(*library ? dlopen(library, RTLD_NOW) : RTLD_DEFAULT, "cublasSgemm_v2");
    on_device a = floats(is("short") ? 36 : 37), c = floats(is("overwrite") || is("fault") ? 34 : 35);
    mock.target = is("overwrite") ? c + 34 * sizeof(float) : is("fault") ? 1ULL << 45 : is("freed") ? c : 0;
    if (is("freed"))
        OK(cuMemFree(c));
    if (is("piece"))
        OK(cudaguard_register_piece((void *)(a = floats(1024)), 36 * sizeof(float), 0));
    for (int repeat = 0; repeat < 2; repeat++)
        (void)multiply(gemm, &one, 3, a, c);
    REQUIRE(mock.calls == 2);
    REQUIRE((cuCtxSynchronize() != 0) == is("fault"));
}

static void doubt(void)
{
    on_device tiny = floats(1), c = floats(35);
    float on_host[37];
    mock.status = is("rejected") ? 7 : 0;
    OK(cublasSetPointerMode_v2(HANDLE, is("device_alpha")));
    const float *alpha = is("zero") ? &zero : is("minus_zero") ? &minus_zero : is("device_alpha") ? (void *)16 : &one;
    if (is("backwards"))
        OK(cublasSaxpy_v2(HANDLE, 7, &one, tiny, -3, c, 1));
    else if (is("unlisted"))
        OK(cublasRotmEx());
    else
        REQUIRE(multiply(cublasSgemm_v2, alpha, is("empty") ? 0 : 3, is("host") ? (uintptr_t)on_host : tiny, c) ==
                mock.status);
}

/* The library copies all three columns of A with their padding. */
static void padded_copy(void)
{
    on_device a = floats(is("alone") ? 37 : 1024), work = floats(48);
    if (!is("alone"))
        OK(cudaguard_register_piece((void *)a, 37 * sizeof(float), 0));
    mock.copy_to = is("back") ? a : work;
    mock.copy_from = is("back") ? work : a;
    mock.copy_bytes = 48 * sizeof(float);
    if (is("by_program"))
        OK(cuMemcpyDtoD(work, a, mock.copy_bytes));
    else
        REQUIRE((multiply(cublasSgemm_v2, &one, 3, a, floats(35)) != 0) == is("alone"));
}

/* One product of 5 by 7, an empty group, and two products of 2 by 2. */
static void groups(void)
{
    on_device a = floats(15), b = floats(21), c = floats(35), last = floats(is("exact") ? 4 : 3);
    on_device lefts[] = {a, a, a}, rights[] = {b, b, b}, results[] = {c, c, last};
    const int plain[] = {0, 0, 0}, m[] = {5, 99, 2}, n[] = {7, 99, 2}, k[] = {3, 99, 2}, sizes[] = {1, 0, 2};
    const float alphas[] = {1, 1, is("zero") ? 0 : 1};
    OK(cublasSgemmGroupedBatched(HANDLE, plain, plain, m, n, k, alphas, holding(lefts, sizeof lefts), m,
                                 holding(rights, sizeof rights), k, alphas, holding(results, sizeof results), m, 3,
                                 sizes));
}

static void huge(void)
{
    OK(cublasScopy_v2_64(HANDLE, 1LL << 40, floats(1), 1LL << 40, 0, 1));
}

static void batch(void)
{
    on_device a = floats(37), b = floats(21), c = floats(35), last = floats(is("short") ? 34 : 35);
    on_device lefts[] = {a, a}, rights[] = {b, b}, results[] = {c, last};
    on_device arrays[] = {holding(lefts, sizeof lefts), holding(rights, sizeof rights),
                          holding(results, sizeof results)};
    mock.target = is("freed") ? 0 : last + 34 * sizeof(float);
    if (is("freed"))
        OK(cuMemFree(last));
    CUgraph graph;
    size_t nodes;
    if (is("captured"))
        OK(cuStreamCreate(&mock.stream, 0) || cuStreamBeginCapture(mock.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cublasSgemmBatched(HANDLE, 0, 0, 5, 7, 3, &one, arrays[0], 16, arrays[1], 3, &zero, arrays[2], 5, 2));
    if (is("captured"))
        REQUIRE(!cuStreamEndCapture(mock.stream, &graph) && !cuGraphGetNodes(graph, NULL, &nodes) && nodes == 1);
    if (is("freed_later"))
        OK(cuMemFree(last));
}

static void pivots(void)
{
    int rows[] = {1, is("wrong") ? 0 : 3, 3};
    mock.target = is("wrong") ? 1ULL << 45 : 0;
    OK(cusolverDnSgetrs(HANDLE, 0, 3, 1, floats(9), 3, holding(rows, sizeof rows), floats(3), 3, floats(1)));
    REQUIRE((cuCtxSynchronize() != 0) == is("wrong"));
}

static void capture(void)
{
    on_device a = floats(37), c = floats(is("overwrite") ? 34 : 35);
    CUgraph graph;
    CUgraphExec executable;
    OK(multiply(cublasSgemm_v2, &one, 3, a, floats(35)));
    mock.target = c + 34 * sizeof(float);
    OK(cuStreamCreate(&mock.stream, 0) || cuStreamBeginCapture(mock.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(multiply(cublasSgemm_v2, &one, 3, a, c));
    OK(cuStreamEndCapture(mock.stream, &graph) || cuGraphInstantiate(&executable, graph, 0));
    for (int replay = 0; replay < 3; replay++)
        OK(cuGraphLaunch(executable, mock.stream) || cuCtxSynchronize());
}

static void own_kernel(void)
{
    static const char code[] = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry mine()\n{\nret;\n}\n";
    CUmodule module;
    CUfunction kernel;
    OK(multiply(cublasSgemm_v2, &one, 3, floats(37), floats(35)) || cublasRotmEx());
    OK(cuModuleLoadData(&module, code) || cuModuleGetFunction(&kernel, module, "mine"));
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static void forwarding(void)
{
    if (curandGenerateNormal) {
        OK(curandGenerateNormal(HANDLE, floats(4), 4, 1.5F, -2.5F));
        REQUIRE(mock.reals[0] == 1.5 && mock.reals[1] == -2.5);
        return;
    }
#define SEVEN 0L, 0L, 0L, 0L, 0L, 0L, 0L
    OK(cudnnBatchNormalizationBackwardEx(SEVEN, SEVEN, SEVEN, 0L, 0.25, 0L, 0L, 0L, 0L, 0L, 0L, 0x123456789AL));
    REQUIRE(mock.reals[0] == 0.25 && mock.last_argument == 0x123456789AL);
}

static void transform(void)
{
    int plan;
    OK(cufftPlan1d(&plan, 16, 0x29, 2));
    if (is("callback"))
        OK(cufftXtSetCallback(plan, NULL, 0, NULL));
    if (is("remade"))
        OK(cufftDestroy(plan) || cufftPlan1d(&plan, 16, 0x29, 1));
    OK(cufftExecC2C(plan, floats(32), floats(64), 1));
}

static void *descriptor(int type)
{
    void *made;
    OK(cudnnBackendCreateDescriptor(type, &made));
    return made;
}

#define SET(to, attribute, type, ...) \
    OK(cudnnBackendSetAttribute(to, attribute, type, sizeof((int64_t[]){__VA_ARGS__}) / 8, (int64_t[]){__VA_ARGS__}))

/* The numbers are those of cudnn_graph.h. A plan takes the operation directly, as the steps between change nothing. */
static void graph_of_tensors(void)
{
    void *tensor = descriptor(17), *operation = descriptor(19), *plan = descriptor(5), *pack = descriptor(16);
    SET(tensor, 901, 1, 0);
    SET(tensor, 902, 3, 2, 8);
    SET(tensor, 903, 3, 10, 1);
    SET(tensor, 906, 3, 42);
    SET(tensor, 908, 2, is("by_value"));
    if (is("ragged"))
        SET(tensor, 913, 15, (intptr_t)descriptor(17));
    SET(operation, 1520, 15, (intptr_t)tensor);
    if (is("lengths"))
        SET(operation, 1525, 15, (intptr_t)descriptor(17));
    SET(plan, 401, 15, (intptr_t)operation);
    SET(pack, 1000, 3, 42);
    SET(pack, 1001, 6, (int64_t)floats(17));
    if (is("overridden"))
        SET(pack, 1010, 3, 42);
    OK(cudnnBackendExecute(HANDLE, plan, pack));
}

static void collective(void)
{
    void *comm;
    mock.ranks = 4;
    mock.rank = is("root") ? 2 : 1;
    OK(ncclCommInitAll(&comm) || ncclGroupStart() || ncclGroupStart());
    on_device gathered = floats(is("short") ? 31 : 32);
    mock.target = gathered + 31 * sizeof(float);
    OK(ncclAllGather(floats(8), gathered, 8, 7, comm, NULL) || ncclGroupEnd());
    OK(ncclReduce(floats(8), floats(1), 8, 7, 0, 2, comm, NULL) || ncclGroupEnd());
}

int main(int argc, char **argv)
{
#define SCENARIO(function)  \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {SCENARIO(product),    SCENARIO(doubt),
                     SCENARIO(huge),       SCENARIO(batch),
                     SCENARIO(pivots),     SCENARIO(capture),
                     SCENARIO(own_kernel), SCENARIO(forwarding),
                     SCENARIO(transform),  SCENARIO(graph_of_tensors),
                     SCENARIO(collective), SCENARIO(padded_copy),
                     SCENARIO(groups)};
    CUcontext context;
    variant = argc > 2 ? argv[2] : "";
    OK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    for (size_t index = 0; index < sizeof scenarios / sizeof *scenarios; index++) {
        if (!strcmp(argv[1], scenarios[index].name)) {
            scenarios[index].run();
            return 0;
        }
    }
    return 2;
}
