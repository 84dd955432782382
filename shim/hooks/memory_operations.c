/* Stream memory operations read or write one word, and may order streams in a way that we can't follow. */
#include "libguard/core/calls/copies.h"
#include "libguard/core/calls/ordering.h"
#include "shim/hook.h"

static void note(const char *api, const CUstreamBatchMemOpParams *operations, size_t count, CUstream stream,
                 unsigned kinds)
{
    cg_memory_operations_check(api, operations, count, stream);
    cg_stream_gets_opaque_work(stream, kinds);
}

#define VALUE_HOOK(name, suffix, version, type, member, kind, kinds)                                                \
    CG_STREAM_HOOK_NAMED(name##_##version, #name, #suffix, PFN_##name##_v##version, version, _ptsz,                 \
                         (CUstream stream, CUdeviceptr at, type value, unsigned flags), (stream, at, value, flags)) \
    {                                                                                                               \
        CUstreamBatchMemOpParams operation = {.member = {.operation = CU_STREAM_MEM_OP_##kind, .address = at}};     \
        note(#name, &operation, 1, CG_STREAM(stream), kinds);                                                       \
        return real(stream, at, value, flags);                                                                      \
    }

#define MEMORY_OPERATION_HOOKS(suffix, version, wide_version)                                                       \
    VALUE_HOOK(cuStreamWriteValue32, suffix, version, cuuint32_t, writeValue, WRITE_VALUE_32, CG_WORK_SIGNALS)      \
    VALUE_HOOK(cuStreamWriteValue64, suffix, wide_version, cuuint64_t, writeValue, WRITE_VALUE_64, CG_WORK_SIGNALS) \
    VALUE_HOOK(cuStreamWaitValue32, suffix, version, cuuint32_t, waitValue, WAIT_VALUE_32, CG_WORK_WAITS)           \
    VALUE_HOOK(cuStreamWaitValue64, suffix, wide_version, cuuint64_t, waitValue, WAIT_VALUE_64, CG_WORK_WAITS)      \
    CG_STREAM_HOOK(cuStreamBatchMemOp, suffix, version, _ptsz,                                                      \
                   (CUstream stream, unsigned count, CUstreamBatchMemOpParams *operations, unsigned flags),         \
                   (stream, count, operations, flags))                                                              \
    {                                                                                                               \
        note("cuStreamBatchMemOp", operations, count, CG_STREAM(stream), CG_WORK_SIGNALS | CG_WORK_WAITS);          \
        return real(stream, count, operations, flags);                                                              \
    }

MEMORY_OPERATION_HOOKS(, 8000, 9000)
MEMORY_OPERATION_HOOKS(_v2, 11070, 11070)
