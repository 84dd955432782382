/* The program's frees of device memory: each is checked, and the memory goes to the quarantine. */
#pragma once

#include "libguard/driver/driver.h"

CUresult cg_heap_free(CUdeviceptr address, PFN_cuMemFree_v3020 real);
CUresult cg_heap_free_async(CUdeviceptr address, CUstream handle, PFN_cuMemFreeAsync_v11020 real);
