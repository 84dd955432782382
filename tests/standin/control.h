/* What a test program can ask of the stand-in driver. docs/testing.md lists its environment variables. */
#pragma once

#include "libguard/support/basics.h"

#include <cuda.h>

/* Functions are named as for cuGetProcAddress, such as "cuMemAlloc". NULL stands for all of them. */

CG_EXPORT uint64_t standin_calls(const char *name);
/* The program's launches and cudaguard's. */
static inline uint64_t standin_launches(void)
{
    return standin_calls("cuLaunchKernel") + standin_calls("cuLaunchKernelEx");
}
/* The `nth` such call from now, counted from 1, does nothing and returns `error`. 0 cancels. */
CG_EXPORT void standin_fail(const char *name, uint64_t nth, CUresult error);
/* The function that was last made to fail, or NULL. */
CG_EXPORT const char *standin_failed_call(void);

/* What the driver was asked for, with any padding of cudaguard's. 0 for an unknown address. */
CG_EXPORT size_t standin_allocation_size(CUdeviceptr address);

/* Work queued on the stream after a hold doesn't start until the release, as if behind a long kernel. */
CG_EXPORT void standin_hold(CUstream stream);
CG_EXPORT void standin_release(CUstream stream);

/* An image that loads and runs like `ptx`, but is an ELF file in which cudaguard finds no PTX. The caller frees it.
 * `size` may be NULL. */
CG_EXPORT void *standin_machine_code(const char *ptx, size_t *size);

/* From now on every call returns CUDA_ERROR_DEINITIALIZED, as after the driver's own exit handler. */
CG_EXPORT void standin_shut_down(void);

/* The value that functions in new_driver.c want as their last argument, to show that it wasn't dropped. */
#define STANDIN_LAST_ARGUMENT 0x1A57
