/* Signatures from CUDA 13.1 to 13.5, so that a build with older headers hooks them too. Where the headers have one, the
 * compiler checks that ours agrees. */
#pragma once

#include "libguard/driver/driver.h"

#include <stddef.h>

#if CUDA_VERSION < 13010
typedef struct cg_graphics_capture CUstreamCigCaptureParams;
#endif

#if CUDA_VERSION < 13030
typedef void *CUgraphRecaptureCallback;
#endif

typedef CUresult (*PFN_cuLaunchHostFunc_v13010)(CUstream, CUhostFn, void *, unsigned);
typedef CUresult (*PFN_cuStreamBeginCaptureToCig_v13010)(CUstream, CUstreamCigCaptureParams *);
typedef CUresult (*PFN_cuStreamEndCaptureToCig_v13010)(CUstream);
typedef CUresult (*PFN_cuStreamBeginRecaptureToGraph_v13030)(CUstream, CUstreamCaptureMode, CUgraph,
                                                             CUgraphRecaptureCallback, void *);

#if CUDA_VERSION >= 12030
typedef CUresult (*PFN_cuGraphAddNode_v13040)(CUgraphNode *, CUgraph, const CUgraphNode *, const CUgraphEdgeData *,
                                              size_t, CUgraphNodeParams *);
typedef CUresult (*PFN_cuGraphNodeGetParams_v13020)(CUgraphNode, CUgraphNodeParams *);
typedef CUresult (*PFN_cuGraphNodeSetParams_v13040)(CUgraphNode, CUgraphNodeParams *);
#endif

#if CUDA_VERSION >= 12080

#if CUDA_VERSION < 13050
enum { CU_FABRIC_COPY_OPERAND_TYPE_POINTER = 1 };

/* Only the members that we read are named. */
typedef struct {
    int type;
    union {
        struct {
            CUdeviceptr ptr;
        } ptr;
        char whole[16];
    } op;
} CUfabricCpyOperand;

typedef struct {
    CUfabricCpyOperand src, dst;
    size_t size;
    unsigned flags;
} CUDA_FABRIC_COPY_BATCH_OP;
#endif

_Static_assert(CU_FABRIC_COPY_OPERAND_TYPE_POINTER == 1 && offsetof(CUDA_FABRIC_COPY_BATCH_OP, dst.op.ptr.ptr) == 32 &&
                   offsetof(CUDA_FABRIC_COPY_BATCH_OP, size) == 48 && sizeof(CUDA_FABRIC_COPY_BATCH_OP) == 64,
               "our layout of a fabric copy must be NVIDIA's");

typedef CUresult (*PFN_cuMemcpyWithAttributesAsync_v13020)(CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *,
                                                           CUstream);
typedef CUresult (*PFN_cuMemcpy3DWithAttributesAsync_v13020)(CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream);
typedef CUresult (*PFN_cuFabricCpyBatchAsync_v13050)(size_t, CUDA_FABRIC_COPY_BATCH_OP *, unsigned long long, CUstream);

#endif
