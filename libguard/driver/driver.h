/* The driver, as a table of typed pointers that the shim fills in. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

/* None is NULL: one that the driver lacks returns CUDA_ERROR_NOT_SUPPORTED. cuda.h's renaming macros apply to the
 * members as they do to the functions, so `driver->cuMemAlloc(...)` reads as usual. */
struct cg_driver {
#define CG_DRIVER(name, suffix, version) PFN_##name##_v##version name;
#include "libguard/driver/driver.def"
#undef CG_DRIVER
};

/* An attribute of a launch or of a node, which older headers don't name. */
enum { CG_DEVICE_UPDATABLE_KERNEL_NODE = 13 };

static inline bool cg_is_default_stream(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}
