/*
 * Two bugs, through the driver API: a copy that starts one element late, and a kernel that writes one element too many.
 * With --access-checks=0, as for a kernel that has no PTX, it is the canary after the buffer that shows the write.
 * Usage: driver_api [fixed]
 */
#include <cuda.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT 5

/* values[threadIdx.x] = threadIdx.x */
static const char iota_ptx[] = ".version 7.0\n"
                               ".target sm_75\n"
                               ".address_size 64\n"
                               ".visible .entry iota(.param .u64 values)\n"
                               "{\n"
                               "    .reg .b32 %i;\n"
                               "    .reg .b64 %base, %offset, %address;\n"
                               "    ld.param.u64 %base, [values];\n"
                               "    mov.u32 %i, %tid.x;\n"
                               "    mul.wide.u32 %offset, %i, 4;\n"
                               "    add.s64 %address, %base, %offset;\n"
                               "    st.global.u32 [%address], %i;\n"
                               "    ret;\n"
                               "}\n";

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "CUDA error %d\n", result);
        exit(3);
    }
}

int main(int argc, char **argv)
{
    const unsigned excess = argc > 1 && strcmp(argv[1], "fixed") == 0 ? 0 : 1;
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction iota;
    check(cuInit(0));
    check(cuDeviceGet(&device, 0));
    check(cuDevicePrimaryCtxRetain(&context, device));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, iota_ptx));
    check(cuModuleGetFunction(&iota, module, "iota"));

    int host[COUNT] = {0};
    CUdeviceptr values;
    check(cuMemAlloc(&values, sizeof host));
    cuMemcpyHtoD(values + excess * sizeof(int), host, sizeof host); /* nobody looks at the result */
    check(cuLaunchKernel(iota, 1, 1, 1, COUNT + excess, 1, 1, 0, NULL, (void *[]){&values}, NULL));
    check(cuMemcpyDtoH(host, values, sizeof host));
    printf("the last value is %d\n", host[COUNT - 1]);
    check(cuMemFree(values));
    return 0;
}
