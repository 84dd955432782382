/* Signatures that runtimes still ask for, and that cudaTypedefs.h keeps from programs. */
#pragma once

#include "libguard/driver/driver.h"

typedef CUresult (*PFN_cuCtxDestroy_v2000)(CUcontext);
typedef CUresult (*PFN_cuDevicePrimaryCtxRelease_v7000)(CUdevice);
typedef CUresult (*PFN_cuDevicePrimaryCtxReset_v7000)(CUdevice);
typedef CUresult (*PFN_cuEventDestroy_v2000)(CUevent);
typedef CUresult (*PFN_cuGraphInstantiate_v10000)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);
typedef CUresult (*PFN_cuGraphInstantiate_v11000)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);
typedef CUresult (*PFN_cuIpcOpenMemHandle_v4010)(CUdeviceptr *, CUipcMemHandle, unsigned);
typedef CUresult (*PFN_cuMemHostRegister_v4000)(void *, size_t, unsigned);
typedef CUresult (*PFN_cuStreamBeginCapture_v10000)(CUstream);
typedef CUresult (*PFN_cuStreamDestroy_v2000)(CUstream);
