/*
 * register LIBCUDART FATBIN: registers and launches a kernel as nvcc's generated code does, through any version of the
 * shared runtime, and stores one word past a buffer.
 */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fatbinary_section.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(3)))
#define CALL(function) ((__typeof__(&function))dlsym(runtime, #function))
#define WORDS 100

void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **module);
void __cudaRegisterFunction(void **module, const char *stub, const char *function, const char *name, int thread_limit,
                            void *thread, void *block, void *block_size, void *grid_size, int *warp_size);

int main(int argc, char **argv)
{
    static unsigned long long fatbin[1 << 16];
    static const char name[] = "store_words";
    MUST(argc != 3);
    void *runtime = dlopen(argv[1], RTLD_NOW);
    FILE *file = fopen(argv[2], "rb");
    MUST(!runtime || !file || fread(fatbin, 1, sizeof fatbin, file) == 0);

    __fatBinC_Wrapper_t wrapper = {FATBINC_MAGIC, FATBINC_VERSION, fatbin, NULL};
    void **module = CALL(__cudaRegisterFatBinary)(&wrapper);
    CALL(__cudaRegisterFunction)(module, name, name, name, -1, NULL, NULL, NULL, NULL, NULL);
    CALL(__cudaRegisterFatBinaryEnd)(module);

    void *buffer;
    long long index = WORDS;
    unsigned value = 7;
    dim3 one = {1, 1, 1};
    MUST(CALL(cudaMalloc)(&buffer, WORDS * sizeof value));
    MUST(CALL(cudaLaunchKernel)(name, one, one, (void *[]){&buffer, &index, &value}, 0, NULL));
    MUST(CALL(cudaDeviceSynchronize)());
    return 0;
}
