/* The common body of the hooks on copies and fills. */
#pragma once

#include "libguard/core/calls/copies.h"
#include "libguard/core/calls/sync.h"
#include "shim/hook.h"
#include "shim/pools/kokkos.h"

#define READS(address, size, is_device) \
    ((struct cg_span){(uintptr_t)(address), size, CG_ACCESS_READ, .on_device = (is_device)})
#define WRITES(address, size, is_device) \
    ((struct cg_span){(uintptr_t)(address), size, CG_ACCESS_WRITE, .on_device = (is_device)})

/* Returns the result of `call`, which is made only if the driver wouldn't refuse it bare. */
#define RETURN_CHECKED(api, spans, count, stream, blocks, call)                          \
    struct cg_transfer transfer = {api, spans, count, stream, false};                    \
    cg_kokkos_note_transfer(&transfer);                                                  \
    if (!cg_transfer_begin(&transfer))                                                   \
        return CUDA_ERROR_INVALID_VALUE;                                                 \
    struct cg_sync sync = (blocks) ? cg_sync_stream_begin(stream) : (struct cg_sync){0}; \
    return cg_sync_end_if_idle(sync, cg_transfer_end(&transfer, call))

/* Hooks `name` and its Async twin. `describe` is a statement that fills in `spans[2]` from the parameters. */
#define TRANSFER_HOOKS(name, suffix, async_suffix, version, blocks, parameters, arguments, describe)               \
    CG_STREAM_HOOK_NAMED(name##_, #name, #suffix, PFN_##name##_v##version, version, _ptds, parameters, arguments)  \
    {                                                                                                              \
        struct cg_span spans[2] = {{0}};                                                                           \
        describe;                                                                                                  \
        RETURN_CHECKED(#name, spans, 2, default_stream, blocks, real arguments);                                   \
    }                                                                                                              \
    CG_STREAM_HOOK_NAMED(name##Async_, #name "Async", #async_suffix, PFN_##name##Async_v##version, version, _ptsz, \
                         (CG_SPREAD parameters, CUstream stream), (CG_SPREAD arguments, stream))                   \
    {                                                                                                              \
        struct cg_span spans[2] = {{0}};                                                                           \
        describe;                                                                                                  \
        RETURN_CHECKED(#name "Async", spans, 2, CG_STREAM(stream), false, real(CG_SPREAD arguments, stream));      \
    }
