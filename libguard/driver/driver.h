/* The driver, as a table of typed pointers that the shim fills in. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

/* None is NULL: one that the driver lacks returns CUDA_ERROR_NOT_SUPPORTED. cuda.h's renaming macros apply to the
 * members as they do to the functions, so `driver->cuMemAlloc(...)` reads as usual. */
struct cg_driver {
#define CG_DRIVER(name, suffix, version) PFN_##name##_v##version name;
#include "libguard/driver/driver.def"
#undef CG_DRIVER
};
