/*
 * scripted FILE: makes the calls that a file lists, one a line, as `VERB SLOT A B`. A slot holds a pointer. Prints each
 * call's result, and for a read also the sum of the bytes.
 */
#include "tests/integration/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SLOTS 1024
#define LONGEST_COPY 8192

static CUfunction checked_kernel, unchecked_kernel;
static CUstream stream;
static unsigned char host[LONGEST_COPY];

static CUresult read_bytes(CUdeviceptr address, size_t size)
{
    unsigned sum = 0;
    CUresult result = cuMemcpyDtoH(host, address, size);
    for (size_t i = 0; i < size && result == CUDA_SUCCESS; i++)
        sum += host[i];
    printf("%u ", sum);
    return result;
}

static CUresult perform(const char *verb, CUdeviceptr *slot, int64_t a, int64_t b)
{
    if (strcmp(verb, "allocate") == 0)
        return cuMemAlloc(slot, a);
    if (strcmp(verb, "allocate_async") == 0)
        return cuMemAllocAsync(slot, a, stream);
    if (strcmp(verb, "free") == 0)
        return cuMemFree(*slot + a);
    if (strcmp(verb, "free_async") == 0)
        return cuMemFreeAsync(*slot + a, stream);
    if (strcmp(verb, "write") == 0)
        return cuMemcpyHtoD(*slot + a, memset(host, 1, b), b);
    if (strcmp(verb, "fill") == 0)
        return cuMemsetD8Async(*slot + a, 2, b, stream);
    if (strcmp(verb, "read") == 0)
        return read_bytes(*slot + a, b);
    if (strcmp(verb, "store") == 0 || strcmp(verb, "store_closed") == 0) {
        store_word(strcmp(verb, "store") == 0 ? checked_kernel : unchecked_kernel, stream, *slot, a, b);
        return CUDA_SUCCESS;
    }
    REQUIRE(strcmp(verb, "wait") == 0);
    return a ? cuCtxSynchronize() : cuStreamSynchronize(stream);
}

int main(int argc, char **argv)
{
    static CUdeviceptr slots[SLOTS];
    REQUIRE(argc == 2);
    use_device(0);
    checked_kernel = word_kernel("store_words");
    unchecked_kernel = unchecked_word_kernel("store_words");
    stream = new_stream(CU_STREAM_DEFAULT);
    char *script = read_file(argv[1]);
    char *rest = NULL;
    for (char *verb = strtok_r(script, " \n", &rest); verb; verb = strtok_r(NULL, " \n", &rest)) {
        uint64_t slot = strtoull(rest, &rest, 10);
        int64_t a = strtoll(rest, &rest, 10);
        int64_t b = strtoll(rest, &rest, 10);
        REQUIRE(slot < SLOTS);
        printf("%d\n", perform(verb, &slots[slot], a, b));
    }
    free(script);
    return 0;
}
