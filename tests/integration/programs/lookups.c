/* The routes by which a program finds the driver's functions. Each ends in a copy past a buffer. */
#include "tests/integration/programs/program.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>

#undef cuGetProcAddress

static void *driver(void)
{
    use_device(0);
    return dlopen("libcuda.so.1", RTLD_NOW);
}

static void copy_too_much(void *function)
{
    char host[8] = {0};
    REQUIRE(function);
    CUDA_RETURNS(CUDA_ERROR_INVALID_VALUE, ((PFN_cuMemcpyHtoD_v3020)function)(allocate(4), host, sizeof host));
}

/* SYMBOL */
static void by_handle(void)
{
    void *handle = driver();
    dlerror();
    void *function = dlsym(handle, scenario_argument(0));
    REQUIRE(!dlerror());
    copy_too_much(function);
}

static void by_default_scope(void)
{
    driver();
    copy_too_much(dlsym(RTLD_DEFAULT, "cuMemcpyHtoD_v2"));
}

/* VERSION FLAGS: as a runtime does, by way of the cuGetProcAddress that cuGetProcAddress gives. */
static void by_request(void)
{
    PFN_cuGetProcAddress_v12000 first = (PFN_cuGetProcAddress_v12000)dlsym(driver(), "cuGetProcAddress_v2");
    void *second, *function;
    CUDA_OK(first("cuGetProcAddress", &second, 11030, 0, NULL));
    CUDA_OK(
        ((PFN_cuGetProcAddress_v11030)second)("cuMemcpyHtoD", &function, (int)scenario_number(0), scenario_number(1)));
    copy_too_much(function);
}

static void missing_names(void)
{
    void *handle = driver();
    REQUIRE(!dlsym(handle, "cuNoSuchFunction") && dlerror());
    REQUIRE(!dlsym(RTLD_DEFAULT, "nvrtcGetCUBIN") && dlerror());
    REQUIRE(!dlsym(dlopen("libc.so.6", RTLD_NOW), "cuMemFree_v2") && dlerror());
    REQUIRE(dlsym(RTLD_NEXT, "puts") && !dlerror());
}

static const struct scenario scenarios[] = {SCENARIO(by_handle), SCENARIO(by_default_scope), SCENARIO(by_request),
                                            SCENARIO(missing_names)};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
