/* Functions from after CUDA 13.0. Most only check that their last argument arrived, since they have no work to show. */
#include "tests/standin/driver/modules.h"
#include "tests/standin/driver/streams.h"

static CUresult arrived(uint64_t last_argument)
{
    return last_argument == STANDIN_LAST_ARGUMENT ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

STREAM_API(cuLaunchHostFunc, _v2, 13010, _ptsz, (CUstream)stream, (CUhostFn)function, (void *)data, (unsigned)mode)
{
    TRY(arrived(mode));
    TRY(stream_resolve(&stream));
    return stream_submit(stream, (struct work){.kind = WORK_HOST_FUNCTION, .host = {function, .data = data}});
}

STREAM_API(cuStreamBeginCaptureToCig, , 13010, _ptsz, (CUstream)stream, (void *)settings)
{
    return arrived((uintptr_t)settings);
}

STREAM_API(cuStreamEndCaptureToCig, , 13010, _ptsz, (CUstream)stream)
{
    return stream_resolve(&stream);
}

STREAM_API(cuMemcpyWithAttributesAsync, , 13020, _ptsz, (CUdeviceptr)to, (CUdeviceptr)from, (size_t)size,
           (void *)attributes, (CUstream)stream)
{
    return stream_resolve(&stream);
}

STREAM_API(cuMemcpy3DWithAttributesAsync, , 13020, _ptsz, (void *)copy, (unsigned long long)flags, (CUstream)stream)
{
    return stream_resolve(&stream);
}

API(cuGraphAddNode, _v3, 13040, NEEDS_INIT, (CUgraphNode *)node, (CUgraph)graph, (void *)after, (void *)edges,
    (size_t)count, (void *)work)
{
    return handle_require(HANDLE_GRAPH, graph);
}

API(cuGraphNodeSetParams, _v2, 13040, NEEDS_INIT, (CUgraphNode)node, (void *)work)
{
    return CUDA_SUCCESS;
}

STREAM_API(cuFabricCpyBatchAsync, , 13050, _ptsz, (size_t)count, (void *)copies, (unsigned long long)flags,
           (CUstream)stream)
{
    return stream_resolve(&stream);
}

/* No release has this one. It stands for the next function to gain a parameter. */
STREAM_API(cuStreamSynchronize, _v2, 13080, _ptsz, (CUstream)stream, (unsigned)flags)
{
    return arrived(flags);
}

API(cuFuncGetParamCount, , 13020, NEEDS_INIT, (CUfunction)function, (size_t *)count)
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    *count = function->code->parameters.count;
    return CUDA_SUCCESS;
}

API(cuKernelGetParamCount, , 13020, NEEDS_INIT, (CUkernel)kernel, (size_t *)count)
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    *count = kernel->code->parameters.count;
    return CUDA_SUCCESS;
}
