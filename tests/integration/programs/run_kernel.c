/* Loads an image and launches one of its kernels, with arguments given on the command line. */
#include "tests/integration/programs/program.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ARGUMENTS 32
#define FIRST_ARGUMENT 4

static const char usage[] = "usage: run_kernel IMAGE KERNEL BLOCKS,THREADS[,SHARED_BYTES] ARGUMENT...\n"
                            "  7, -1, 0x10       an integer, of the parameter's size\n"
                            "  1.5f, 1.5d        a float, a double\n"
                            "  buffer:SIZE[+N]   a buffer whose words count up from 0, or N bytes past its start\n"
                            "  freed:SIZE[+N]    the same, freed before the launch\n"
                            "  part:SIZE/BYTES   the same, with only its first BYTES written\n"
                            "  print:SIZE[+N]    the same, whose words are printed after the launch\n";

struct argument {
    uint64_t value, size;
    CUdeviceptr buffer;
};

static CUdeviceptr counting_buffer(size_t size, size_t written)
{
    uint32_t *words = malloc(size + sizeof *words);
    REQUIRE(words);
    for (uint32_t i = 0; i <= size / sizeof *words; i++)
        words[i] = i;
    CUdeviceptr buffer = allocate(size);
    CUDA_OK(cuMemcpyHtoD(buffer, words, written));
    free(words);
    return buffer;
}

static struct argument parse_argument(const char *text)
{
    struct argument argument = {0};
    char *end = NULL;
    if (strchr(text, ':')) {
        argument.size = strtoull(strchr(text, ':') + 1, &end, 0);
        argument.buffer = counting_buffer(argument.size, *end == '/' ? strtoull(end + 1, &end, 0) : argument.size);
        argument.value = argument.buffer + strtoull(end, NULL, 0);
    } else if (strchr(text, '.')) {
        double wide = strtod(text, &end);
        float narrow = (float)wide;
        memcpy(&argument.value, *end == 'f' ? (void *)&narrow : (void *)&wide,
               *end == 'f' ? sizeof narrow : sizeof wide);
    } else {
        argument.value = strtoull(text, NULL, 0);
    }
    return argument;
}

static void print_words(const struct argument *argument)
{
    for (uint64_t at = 0; at + sizeof(uint32_t) <= argument->size; at += sizeof(uint32_t))
        printf("%s%" PRId32, at ? " " : "", (int32_t)read_word(argument->buffer + at));
    printf("\n");
}

int main(int argc, char **argv)
{
    int count = argc - FIRST_ARGUMENT;
    if (count < 0 || count > MAX_ARGUMENTS) {
        (void)fputs(usage, stderr);
        return 2;
    }
    char **texts = argv + FIRST_ARGUMENT;
    unsigned shape[3] = {0};
    char *rest = argv[3];
    for (size_t i = 0; i < CG_COUNT(shape) && *rest; i++)
        shape[i] = (unsigned)strtoul(rest + (i > 0), &rest, 0);

    CUmodule module = NULL;
    CUfunction kernel = NULL;
    use_device(0);
    CUDA_OK(cuModuleLoad(&module, argv[1]));
    CUDA_OK(cuModuleGetFunction(&kernel, module, argv[2]));

    struct argument arguments[MAX_ARGUMENTS];
    void *pointers[MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        arguments[i] = parse_argument(texts[i]);
        pointers[i] = &arguments[i].value;
    }
    for (int i = 0; i < count; i++)
        if (strstr(texts[i], "freed:"))
            CUDA_OK(cuMemFree(arguments[i].buffer));
    CUDA_OK(cuLaunchKernel(kernel, shape[0], 1, 1, shape[1], 1, 1, shape[2], NULL, pointers, NULL));
    CUDA_OK(cuCtxSynchronize());
    for (int i = 0; i < count; i++)
        if (strstr(texts[i], "print:"))
            print_words(&arguments[i]);
    return 0;
}
