#include "shim/launcher/planted_bug.h"

#include "shim/launcher/commands.h"

#include <stdlib.h>

#define ELEMENTS 5

/* The kernel does x[0] = x[index]. Guard zones can't see a read, so catching it proves that access checks work. */
static const char module_text[] = ".version 7.0\n"
                                  ".target sm_75\n"
                                  ".address_size 64\n"
                                  ".visible .entry planted_read(.param .u64 x, .param .u32 index)\n"
                                  "{\n"
                                  "    .reg .b32 %r<3>;\n"
                                  "    .reg .b64 %rd<5>;\n"
                                  "    ld.param.u64 %rd1, [x];\n"
                                  "    ld.param.u32 %r1, [index];\n"
                                  "    cvta.to.global.u64 %rd2, %rd1;\n"
                                  "    mul.wide.u32 %rd3, %r1, 4;\n"
                                  "    add.s64 %rd4, %rd2, %rd3;\n"
                                  "    ld.global.u32 %r2, [%rd4];\n"
                                  "    st.global.u32 [%rd2], %r2;\n"
                                  "    ret;\n"
                                  "}\n";

const char *cg_driver_error_name(void *driver, CUresult result)
{
    const char *name = NULL;
    return CG_CALL_DRIVER(driver, cuGetErrorName, result, &name) == CUDA_SUCCESS && name ? name : "an unknown error";
}

static bool succeeded(void *driver, const char *call, CUresult result)
{
    if (result != CUDA_SUCCESS)
        cg_say("%s failed with %s", call, cg_driver_error_name(driver, result));
    return result == CUDA_SUCCESS;
}

#define TRY(name, ...) succeeded(driver, #name, CG_CALL_DRIVER(driver, name, __VA_ARGS__))

int cg_planted_bug_run(bool overrun)
{
    void *driver = dlopen(CG_DRIVER_LIBRARY, RTLD_NOW);
    CUdevice device = 0;
    CUcontext context = NULL;
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CUdeviceptr x = 0;
    unsigned index = overrun ? ELEMENTS : ELEMENTS - 1;
    void *parameters[] = {&x, &index};

    bool ran = driver && TRY(cuInit, 0) && TRY(cuDeviceGet, &device, 0);
    ran = ran && TRY(cuDevicePrimaryCtxRetain, &context, device) && TRY(cuCtxSetCurrent, context);
    ran = ran && TRY(cuModuleLoadData, &module, module_text);
    ran = ran && TRY(cuModuleGetFunction, &kernel, module, "planted_read");
    ran = ran && TRY(cuMemAlloc, &x, ELEMENTS * sizeof(float));
    ran = ran && TRY(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL);
    ran = ran && TRY(cuStreamSynchronize, NULL) && TRY(cuMemFree, x);
    return ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
