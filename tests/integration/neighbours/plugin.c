/* A library that brings the driver into a process, and leaves a bug for cudaguard to find after it is unloaded. */
#include "tests/integration/programs/program.h"

#include <dlfcn.h>

#define SIZE 1000

/* Allocates as a CUDA runtime does, through dlsym and cuGetProcAddress. */
CG_EXPORT void plugin_run(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    REQUIRE(driver);
    CUresult (*look_up)(const char *, void **, int, cuuint64_t) = dlsym(driver, "cuGetProcAddress");
    CUresult (*allocate_bytes)(CUdeviceptr *, size_t) = NULL;
    REQUIRE(look_up);
    CUDA_OK(look_up("cuMemAlloc", (void **)&allocate_bytes, 3020, 0));

    CUdeviceptr buffer = 0;
    use_device(0);
    CUDA_OK(allocate_bytes(&buffer, SIZE));
    store_word(unchecked_word_kernel("store_words"), NULL, buffer, SIZE / sizeof(uint32_t), 1);
    REQUIRE(dlclose(driver) == 0);
}
