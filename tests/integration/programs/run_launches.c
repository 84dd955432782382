/*
 * run_launches IMAGE LIST: launches the kernels in the list, and prints each one's name and then its buffers in hex.
 *
 *     launch   = NAME BLOCKS THREADS SHARED_BYTES ARGUMENT_COUNT argument...
 *     argument = "number" VALUE | ("buffer" | "piece") OFFSET HEX_CONTENTS
 *
 * A piece comes from a pool, as a tensor does, so that the bounds passed with its launch give the verdicts.
 */
#define CUDAGUARD_OPTIONAL
#include "libguard/include/cudaguard.h"
#include "tests/integration/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ARGUMENTS 512
#define POOL_BYTES (8U << 20)
#define POOL_UNIT 512U
#define SEPARATORS " \n"

struct argument {
    uint64_t value;
    CUdeviceptr buffer;
    unsigned char *bytes;
    size_t size;
    bool is_piece;
};

static CUdeviceptr pool;
static size_t pool_used;

static CUdeviceptr take_from_pool(size_t size)
{
    CUdeviceptr piece = pool + pool_used;
    size_t whole = cg_round_up(size, POOL_UNIT) + POOL_UNIT;
    pool_used += whole;
    REQUIRE(pool_used <= POOL_BYTES);
    if (cudaguard_register_piece_async)
        cudaguard_register_piece_async((const void *)(uintptr_t)piece, size, whole - size, NULL);
    return piece;
}

static char *next_word(char **list)
{
    char *word = strtok_r(NULL, SEPARATORS, list);
    REQUIRE(word);
    return word;
}

static uint64_t next_number(char **list)
{
    return strtoull(next_word(list), NULL, 10);
}

static struct argument next_argument(char **list)
{
    const char *kind = next_word(list);
    struct argument argument = {.value = next_number(list), .is_piece = strcmp(kind, "piece") == 0};
    if (strcmp(kind, "number") == 0)
        return argument;
    char *hex = next_word(list);
    argument.size = strlen(hex) / 2;
    argument.bytes = (unsigned char *)hex;
    for (size_t i = 0; i < argument.size; i++)
        argument.bytes[i] = (unsigned char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    argument.buffer = argument.is_piece ? take_from_pool(argument.size) : allocate(argument.size);
    argument.value += argument.buffer;
    CUDA_OK(cuMemcpyHtoD(argument.buffer, argument.bytes, argument.size));
    return argument;
}

static void print_and_free(const struct argument *argument)
{
    CUDA_OK(cuMemcpyDtoH(argument->bytes, argument->buffer, argument->size));
    if (!argument->is_piece)
        CUDA_OK(cuMemFree(argument->buffer));
    else if (cudaguard_release_piece)
        cudaguard_release_piece((const void *)(uintptr_t)argument->buffer);
    printf(" ");
    for (size_t i = 0; i < argument->size; i++)
        printf("%02x", argument->bytes[i]);
}

static void run_launch(CUmodule module, const char *name, char **list)
{
    static struct argument arguments[MAX_ARGUMENTS];
    static void *pointers[MAX_ARGUMENTS];
    unsigned blocks = next_number(list);
    unsigned threads = next_number(list);
    unsigned shared_size = next_number(list);
    uint64_t count = next_number(list);
    REQUIRE(count <= MAX_ARGUMENTS);
    pool_used = 0;
    for (size_t i = 0; i < count; i++) {
        arguments[i] = next_argument(list);
        pointers[i] = &arguments[i].value;
    }
    CUfunction kernel = NULL;
    CUDA_OK(cuModuleGetFunction(&kernel, module, name));
    CUDA_OK(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared_size, NULL, pointers, NULL));
    CUDA_OK(cuCtxSynchronize());
    printf("%s", name);
    for (size_t i = 0; i < count; i++)
        if (arguments[i].buffer)
            print_and_free(&arguments[i]);
    printf("\n");
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    CUmodule module = NULL;
    use_device(0);
    pool = allocate(POOL_BYTES);
    CUDA_OK(cuModuleLoad(&module, argv[1]));
    char *text = read_file(argv[2]);
    char *list = NULL;
    for (char *name = strtok_r(text, SEPARATORS, &list); name; name = strtok_r(NULL, SEPARATORS, &list))
        run_launch(module, name, &list);
    free(text);
    return 0;
}
