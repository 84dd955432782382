/* Waits, events and captures, and the other calls that order streams. */
#include "libguard/core/calls/ordering.h"
#include "libguard/core/calls/sync.h"
#include "libguard/report/report.h"
#include "shim/hook.h"
#include "shim/hooks/new_abis.h"
#include "shim/hooks/old_abis.h"

#include <stdatomic.h>

CG_HOOK(cuCtxSynchronize, , 2000, (), ())
{
    struct cg_sync sync = cg_sync_context_begin(NULL);
    return cg_sync_end(sync, real());
}

#if CUDA_VERSION >= 13000
CG_HOOK(cuCtxSynchronize, _v2, 13000, (CUcontext context), (context))
{
    struct cg_sync sync = cg_sync_context_begin(context);
    return cg_sync_end(sync, real(context));
}
#endif

CG_STREAM_HOOK(cuStreamSynchronize, , 2000, _ptsz, (CUstream stream), (stream))
{
    struct cg_sync sync = cg_sync_stream_begin(CG_STREAM(stream));
    return cg_sync_end(sync, real(stream));
}

CG_STREAM_HOOK(cuStreamQuery, , 2000, _ptsz, (CUstream stream), (stream))
{
    return cg_query_stream(CG_STREAM(stream), real);
}

CG_HOOK(cuEventSynchronize, , 2000, (CUevent event), (event))
{
    return cg_sync_event_end(event, real(event), true);
}

CG_HOOK(cuEventQuery, , 2000, (CUevent event), (event))
{
    return cg_sync_event_end(event, real(event), false);
}

/* A time between two events shows that both have completed. */
#define ELAPSED_HOOK(suffix, version)                                                                       \
    CG_HOOK(cuEventElapsedTime, suffix, version, (float *ms, CUevent start, CUevent end), (ms, start, end)) \
    {                                                                                                       \
        return cg_sync_event_end(end, cg_sync_event_end(start, real(ms, start, end), false), false);        \
    }

ELAPSED_HOOK(, 2000)
#if CUDA_VERSION >= 12080
ELAPSED_HOOK(_v2, 12080)
#endif

CG_HOOK(cuIpcGetEventHandle, , 4010, (CUipcEventHandle * handle, CUevent event), (handle, event))
{
    CUresult result = real(handle, event);
    if (result == CUDA_SUCCESS)
        cg_event_shared(event);
    return result;
}

CG_HOOK(cuIpcOpenEventHandle, , 4010, (CUevent * event, CUipcEventHandle handle), (event, handle))
{
    CUresult result = real(event, handle);
    if (result == CUDA_SUCCESS)
        cg_event_shared(*event);
    return result;
}

CG_STREAM_HOOK(cuEventRecord, , 2000, _ptsz, (CUevent event, CUstream stream), (event, stream))
{
    cg_event_recording(event, CG_STREAM(stream));
    return real(event, stream);
}

CG_STREAM_HOOK(cuEventRecordWithFlags, , 11010, _ptsz, (CUevent event, CUstream stream, unsigned flags),
               (event, stream, flags))
{
    cg_event_recording(event, CG_STREAM(stream));
    return real(event, stream, flags);
}

CG_STREAM_HOOK(cuStreamWaitEvent, , 3020, _ptsz, (CUstream stream, CUevent event, unsigned flags),
               (stream, event, flags))
{
    cg_event_awaited(event, CG_STREAM(stream));
    return real(stream, event, flags);
}

#define DESTROY_HOOKS(suffix, version)                                     \
    CG_HOOK(cuEventDestroy, suffix, version, (CUevent event), (event))     \
    {                                                                      \
        cg_event_destroyed(event);                                         \
        return real(event);                                                \
    }                                                                      \
    CG_HOOK(cuStreamDestroy, suffix, version, (CUstream stream), (stream)) \
    {                                                                      \
        cg_stream_destroying(stream);                                      \
        return real(stream);                                               \
    }

DESTROY_HOOKS(, 2000)
DESTROY_HOOKS(_v2, 4000)

static CUresult began(CUresult result)
{
    if (result != CUDA_SUCCESS)
        cg_capture_ended();
    return result;
}

CG_STREAM_HOOK(cuStreamBeginCapture, , 10000, _ptsz, (CUstream stream), (stream))
{
    cg_capture_beginning(CG_STREAM(stream));
    return began(real(stream));
}

CG_STREAM_HOOK(cuStreamBeginCapture, _v2, 10010, _ptsz, (CUstream stream, CUstreamCaptureMode mode), (stream, mode))
{
    cg_capture_beginning(CG_STREAM(stream));
    return began(real(stream, mode));
}

#if CUDA_VERSION >= 12030
CG_STREAM_HOOK(cuStreamBeginCaptureToGraph, , 12030, _ptsz,
               (CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, size_t count,
                CUstreamCaptureMode mode),
               (stream, graph, after, edges, count, mode))
{
    cg_capture_beginning(CG_STREAM(stream));
    return began(real(stream, graph, after, edges, count, mode));
}
#endif

CG_STREAM_HOOK(cuStreamBeginRecaptureToGraph, , 13030, _ptsz,
               (CUstream stream, CUstreamCaptureMode mode, CUgraph graph, CUgraphRecaptureCallback callback,
                void *data),
               (stream, mode, graph, callback, data))
{
    cg_capture_beginning(CG_STREAM(stream));
    return began(real(stream, mode, graph, callback, data));
}

CG_STREAM_HOOK(cuStreamEndCapture, , 10000, _ptsz, (CUstream stream, CUgraph *graph), (stream, graph))
{
    /* A call that fails may end the capture or leave it open, so the stream is asked. */
    bool was_capturing = cg_capture_is_open_on(CG_STREAM(stream));
    CUresult result = real(stream, graph);
    if (was_capturing && !cg_capture_is_open_on(CG_STREAM(stream)))
        cg_capture_ended();
    return result;
}

/* The stream's work goes into a command list, which a graphics API runs later, in an order of its own. */
CG_STREAM_HOOK(cuStreamBeginCaptureToCig, , 13010, _ptsz, (CUstream stream, CUstreamCigCaptureParams *settings),
               (stream, settings))
{
    static atomic_bool has_told;
    cg_stream_gets_opaque_work(CG_STREAM(stream), CG_WORK_SIGNALS | CG_WORK_WAITS);
    cg_capture_beginning(CG_STREAM(stream));
    CUresult result = began(real(stream, settings));
    if (result == CUDA_SUCCESS && !atomic_exchange(&has_told, true))
        cg_notice(1,
                  "warning: a graphics API will run some of the program's kernels, and errors in those may be missed");
    return result;
}

CG_STREAM_HOOK(cuStreamEndCaptureToCig, , 13010, _ptsz, (CUstream stream), (stream))
{
    CUresult result = real(stream);
    if (result == CUDA_SUCCESS)
        cg_capture_ended();
    return result;
}

#define OPAQUE_HOOK(name, suffix, version, kinds, parameters, arguments)                                        \
    CG_STREAM_HOOK_NAMED(name##_##version, #name, #suffix, PFN_##name##_v##version, version, _ptsz, parameters, \
                         arguments)                                                                             \
    {                                                                                                           \
        cg_stream_gets_opaque_work(CG_STREAM(stream), kinds);                                                   \
        return real arguments;                                                                                  \
    }

OPAQUE_HOOK(cuLaunchHostFunc, , 10000, CG_WORK_SIGNALS | CG_WORK_WAITS,
            (CUstream stream, CUhostFn function, void *data), (stream, function, data))
OPAQUE_HOOK(cuLaunchHostFunc, _v2, 13010, CG_WORK_SIGNALS | CG_WORK_WAITS,
            (CUstream stream, CUhostFn function, void *data, unsigned mode), (stream, function, data, mode))
OPAQUE_HOOK(cuStreamAddCallback, , 5000, CG_WORK_SIGNALS | CG_WORK_WAITS,
            (CUstream stream, CUstreamCallback function, void *data, unsigned flags), (stream, function, data, flags))
OPAQUE_HOOK(cuSignalExternalSemaphoresAsync, , 10000, CG_WORK_SIGNALS,
            (const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *settings,
             unsigned count, CUstream stream),
            (semaphores, settings, count, stream))
OPAQUE_HOOK(cuWaitExternalSemaphoresAsync, , 10000, CG_WORK_WAITS,
            (const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *settings, unsigned count,
             CUstream stream),
            (semaphores, settings, count, stream))

OPAQUE_HOOK(cuGraphicsMapResources, , 3000, CG_WORK_WAITS,
            (unsigned count, CUgraphicsResource *resources, CUstream stream), (count, resources, stream))
OPAQUE_HOOK(cuGraphicsUnmapResources, , 3000, CG_WORK_SIGNALS,
            (unsigned count, CUgraphicsResource *resources, CUstream stream), (count, resources, stream))

#if CUDA_VERSION >= 12050
CG_HOOK(cuCtxRecordEvent, , 12050, (CUcontext context, CUevent event), (context, event))
{
    cg_context_event_recording(event, context);
    return real(context, event);
}

CG_HOOK(cuCtxWaitEvent, , 12050, (CUcontext context, CUevent event), (context, event))
{
    cg_context_event_awaited(event, context);
    return real(context, event);
}
#endif
