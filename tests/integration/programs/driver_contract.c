/* Behaviour of the driver that cudaguard counts on. It holds the stand-in to a real driver: both must pass. */
#include "tests/integration/programs/program.h"

#include <sys/wait.h>
#include <unistd.h>

#define PAGE (2U << 20)

static void placement(void)
{
    use_device(0);
    CUdeviceptr first = allocate(1);
    REQUIRE(allocate(513) == first + 512 && allocate(1) == first + 1536);
    REQUIRE(allocate(PAGE) % PAGE == 0);
    CUDA_OK(cuMemFree(first));
    REQUIRE(allocate(400) == first);

    CUdeviceptr base = 0;
    size_t size = 0;
    CUDA_OK(cuMemGetAddressRange(&base, &size, first + 399));
    REQUIRE(base == first && size == 400);
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemFree(first + 4));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemAlloc(&base, 0));
    CUDA_RETURNS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&base, 1ULL << 44));
}

static void refusals(void)
{
    char host[256] = {0};
    use_device(0);
    CUdeviceptr buffer = allocate(100);
    CUdeviceptr freed = allocate(PAGE);
    CUDA_OK(cuMemFree(freed));
    CUDA_OK(cuMemcpyHtoD(buffer, host, 100));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD(buffer, host, 101));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH(host, buffer + 97, 4));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH(host, freed, 4));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(buffer, 0, 101));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemsetD32(buffer + 2, 0, 1));
    CUDA_OK(cuMemsetD2D8(buffer, 32, 0, 4, 4));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemsetD2D8(buffer, 32, 0, 5, 4));
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemFree(freed));
}

static void stream_order(void)
{
    use_device(0);
    CUstream blocking = new_stream(CU_STREAM_DEFAULT);
    CUstream apart = new_stream(CU_STREAM_NON_BLOCKING);
    volatile uint32_t *flags = NULL;
    CUDA_OK(cuMemHostAlloc((void **)&flags, 3 * sizeof *flags, CU_MEMHOSTALLOC_DEVICEMAP));
    flags[0] = flags[1] = flags[2] = 0;
    CUDA_OK(cuStreamWaitValue32(blocking, (uintptr_t)&flags[0], 1, CU_STREAM_WAIT_VALUE_EQ));
    CUDA_OK(cuStreamWriteValue32(NULL, (uintptr_t)&flags[1], 1, 0));
    CUDA_OK(cuStreamWriteValue32(apart, (uintptr_t)&flags[2], 1, 0));
    CUDA_OK(cuStreamSynchronize(apart));
    REQUIRE(flags[1] == 0 && flags[2] == 1);
    CUDA_RETURNS(CUDA_ERROR_NOT_READY, cuStreamQuery(NULL));
    flags[0] = 1;
    CUDA_OK(cuStreamSynchronize(NULL));
    REQUIRE(flags[1] == 1);
}

static void stream_ordered_reuse(void)
{
    use_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr first = 0;
    CUdeviceptr second = 0;
    CUDA_OK(cuMemAllocAsync(&first, 1000, stream));
    CUDA_OK(cuMemFreeAsync(first, stream));
    CUDA_OK(cuMemAllocAsync(&second, 1000, stream));
    REQUIRE(second == first);
}

static void capture_rules(void)
{
    use_device(0);
    CUfunction kernel = word_kernel("store_words");
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    CUdeviceptr buffer = allocate(4);
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUDA_OK(cuMemsetD32(buffer, 0, 1));

    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    store_word(kernel, stream, buffer, 0, 7);
    CUDA_RETURNS(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cuStreamIsCapturing(NULL, &status));
    CUDA_OK(cuThreadExchangeStreamCaptureMode(&mode));
    allocate(4);
    CUDA_OK(cuThreadExchangeStreamCaptureMode(&mode));
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    REQUIRE(read_word(buffer) == 0);
    CUDA_OK(cuGraphInstantiate(&executable, graph, 0));
    CUDA_OK(cuGraphLaunch(executable, stream));
    REQUIRE(read_word(buffer) == 7);

    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_RETURNS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuMemAlloc(&buffer, 4));
    CUDA_RETURNS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CUDA_RETURNS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize());
    CUDA_RETURNS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
}

static void sticky_fault(void)
{
    use_device(0);
    CUdeviceptr buffer = allocate(4);
    store_word(word_kernel("store_words"), NULL, 0, 0, 1);
    CUDA_RETURNS(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    CUDA_RETURNS(CUDA_ERROR_ILLEGAL_ADDRESS, cuMemAlloc(&buffer, 4));
    CUDA_RETURNS(CUDA_ERROR_ILLEGAL_ADDRESS, cuMemFree(buffer));
}

/* In each turn, stores the turn's number in both halves of a pair, and notes a load whose halves differ. */
static const char pair_kernel[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                                  ".visible .entry race(.param .u64 pair, .param .u64 turns) {\n"
                                  "    .reg .b64 %pair, %turn, %low, %high;\n"
                                  "    .reg .pred %is_torn, %goes_on;\n"
                                  "    ld.param.u64 %pair, [pair];\n"
                                  "    ld.param.u64 %turn, [turns];\n"
                                  "$next:\n"
                                  "    st.volatile.global.v2.u64 [%pair], {%turn, %turn};\n"
                                  "    ld.volatile.global.v2.u64 {%low, %high}, [%pair];\n"
                                  "    setp.ne.u64 %is_torn, %low, %high;\n"
                                  "    @%is_torn st.global.u32 [%pair+16], 1;\n"
                                  "    sub.u64 %turn, %turn, 1;\n"
                                  "    setp.ne.u64 %goes_on, %turn, 0;\n"
                                  "    @%goes_on bra $next;\n"
                                  "    ret;\n"
                                  "}\n";

/* A kernel may read a table entry while an update writes it, and half of each would be a wild pointer. */
static void whole_vectors(void)
{
    use_device(0);
    CUfunction kernel = load_kernel(pair_kernel, "race");
    CUdeviceptr pair = allocate(32);
    uint64_t turns = 500000;
    CUDA_OK(cuMemsetD32(pair, 0, 8));
    LAUNCH(kernel, 1, 1, new_stream(CU_STREAM_DEFAULT), &pair, &turns);
    LAUNCH(kernel, 1, 1, new_stream(CU_STREAM_DEFAULT), &pair, &turns);
    REQUIRE(read_word(pair + 16) == 0);
}

static void reset(void)
{
    unsigned version = 0;
    CUcontext context = use_device(0);
    CUdeviceptr buffer = allocate(4);
    CUDA_OK(cuDevicePrimaryCtxReset(0));
    REQUIRE(cuCtxGetApiVersion(context, &version) != CUDA_SUCCESS);
    REQUIRE(use_device(0) == context);
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer));
}

static void forked_child(void)
{
    use_device(0);
    int status = 0;
    if (fork() == 0)
        _exit(cuInit(0));
    REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == CUDA_ERROR_NOT_INITIALIZED);
}

static void *look_up(const char *name, int version, uint64_t flags)
{
    void *address = &address;
    CUDA_OK(cuGetProcAddress(name, &address, version, flags, NULL));
    return address;
}

static void lookup(void)
{
    const uint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    REQUIRE(!look_up("cuNoSuchFunction", 12000, 0) && !look_up("cuMemAllocAsync", 11010, 0));
    REQUIRE(look_up("cuMemAlloc", 3020, 0) == look_up("cuMemAlloc", 12000, per_thread));
    REQUIRE(look_up("cuMemcpy", 7000, 0) != look_up("cuMemcpy", 7000, per_thread));
    REQUIRE(look_up("cuGetProcAddress", 11030, 0) != look_up("cuGetProcAddress", 12000, 0));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(placement),     SCENARIO(refusals),      SCENARIO(stream_order), SCENARIO(stream_ordered_reuse),
        SCENARIO(capture_rules), SCENARIO(sticky_fault),  SCENARIO(reset),        SCENARIO(forked_child),
        SCENARIO(lookup),        SCENARIO(whole_vectors),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
