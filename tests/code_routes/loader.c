/*
 * A piece of host code that holds a fat binary and loads code in several ways. A test compiles it twice: as the user's
 * half of a program, with -DMAIN, and as a mock of one of NVIDIA's libraries. Neither half has any code of NVIDIA's.
 *
 *     -DLOAD=NAME      this half's function
 *     -DLIBRARY=NAME   the mock's function
 *     -DIMAGE='"PATH"' the fat binary, which must have the kernel store_words
 *     -DTEXT='"..."'   a string to have among the constants
 *
 * The program takes a caller and a route, loads that way, and stores one word past a buffer.
 */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(3)))
#define WORDS 100

/* A linter reads this file without the test's definitions. */
#ifndef IMAGE
#define IMAGE ""
#define TEXT ""
#endif

/* nvcc gives a module's fat binary this section and this symbol. The second copy is plain data, as from bin2c. */
__asm__(".pushsection .nv_fatbin, \"a\"\n.balign 8\nfatbinData: .incbin \"" IMAGE "\"\n.Lend:\n"
        ".section .rodata\n.balign 8\n.Lplain: .incbin \"" IMAGE "\"\n.byte 0\n.asciz \"" TEXT "\"\n.popsection");
extern const char registered[] __asm__("fatbinData"), end[] __asm__(".Lend"), plain[] __asm__(".Lplain");

typedef CUmodule load_function(const char *route, const void *given, CUmodule (*callback)(void));
load_function LOAD, LIBRARY;

CUmodule LOAD(const char *route, const void *given, CUmodule (*callback)(void))
{
    CUmodule module = NULL;
    size_t size = (size_t)(end - registered);
    void *copy = memcpy(malloc(size), registered, size), *linked;
    CUlinkState link;
    if (strcmp(route, "registered") == 0) {
        MUST(cuModuleLoadData(&module, registered));
    } else if (strcmp(route, "plain") == 0) {
        MUST(cuModuleLoadData(&module, plain));
    } else if (strcmp(route, "heap") == 0) {
        MUST(cuModuleLoadData(&module, copy));
    } else if (strcmp(route, "file") == 0) {
        MUST(cuModuleLoad(&module, IMAGE));
    } else if (strcmp(route, "link") == 0) {
        MUST(cuLinkCreate(0, NULL, NULL, &link));
        MUST(cuLinkAddData(link, CU_JIT_INPUT_FATBINARY, copy, size, "unit", 0, NULL, NULL));
        MUST(cuLinkComplete(link, &linked, &size));
        MUST(cuModuleLoadData(&module, linked));
        MUST(cuLinkDestroy(link));
    } else if (strcmp(route, "given") == 0) {
        MUST(cuModuleLoadData(&module, given));
    } else {
        module = callback();
    }
    free(copy);
    return module;
}

/* nvcc ends each object with a local function that registers its module. */
__attribute__((used)) static void register_all(void)
{
}

#ifdef MAIN
extern const void *const library_image;

static CUmodule load_from_heap(void)
{
    return LOAD("heap", NULL, NULL);
}

int main(int argc, char **argv)
{
    CUcontext context;
    MUST(argc != 3 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    CUmodule module = strcmp(argv[1], "library") == 0 ? LIBRARY(argv[2], registered, load_from_heap)
                                                      : LOAD(argv[2], library_image, NULL);
    CUfunction kernel;
    CUdeviceptr buffer;
    long long index = WORDS;
    unsigned value = 7;
    MUST(cuModuleGetFunction(&kernel, module, "store_words") || cuMemAlloc(&buffer, WORDS * sizeof value));
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&buffer, &index, &value}, NULL));
    MUST(cuCtxSynchronize());
    return 0;
}
#else
const void *const library_image = registered;
#endif
