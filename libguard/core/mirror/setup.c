#include "libguard/core/mirror/setup.h"

#include "libguard/core/mirror/markers.h"
#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/mirror/sites.h"
#include "libguard/core/mirror/table.h"
#include "libguard/core/mirror/unwritten.h"
#include "libguard/core/mirror/zone_list.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/streams.h"

#include <string.h>
#include <unistd.h>

static CUresult make_own_stream(struct cg_context *context)
{
    const struct cg_driver *driver = cg_core.driver;
    /* At the highest priority, our kernels start as soon as any thread block of the program's ends. */
    int lowest, highest = 0;
    driver->cuCtxGetStreamPriorityRange(&lowest, &highest);
    CUresult result = driver->cuStreamCreateWithPriority(&context->own->handle, CU_STREAM_NON_BLOCKING, highest);
    return result ? result : driver->cuEventCreate(&context->updates.own_progress, CU_EVENT_DISABLE_TIMING);
}

static CUresult make_mailbox(struct cg_context *context)
{
    const struct cg_driver *driver = cg_core.driver;
    void *host;
    CUdeviceptr records = 0, tickets = 0;
    /* The driver packs pinned buffers, so after whole pages the program's are aligned as they are bare. */
    size_t size = cg_round_up(sizeof *context->mailbox.host, (size_t)getpagesize());
    CUresult result = driver->cuMemHostAlloc(&host, size, CU_MEMHOSTALLOC_DEVICEMAP);
    if (result)
        return result;
    context->mailbox.host = memset(host, 0, sizeof *context->mailbox.host);
    result = driver->cuMemHostGetDevicePointer(&records, host, 0);
    /* This small allocation also keeps one of the driver's pages mapped, so the one in cg_wait_as_free is cheap. */
    if (!result)
        result = driver->cuMemAlloc(&tickets, CG_GRANULE);
    if (!result)
        result = driver->cuMemsetD32Async(tickets, 0, CG_GRANULE / 4, context->own->handle);
    context->mailbox.device = (struct cg_mailbox){tickets, records};
    return result;
}

static void set_up(struct cg_context *context)
{
    const struct cg_driver *driver = cg_core.driver;
    int concurrent = 0;
    if (!cg_context_expect(context, driver->cuCtxGetDevice(&context->device), "finding the device") ||
        !cg_context_expect(context, make_own_stream(context), "making a stream") ||
        !cg_context_expect(context, cg_own_kernels_load(context), "loading cudaguard's kernels") ||
        !cg_context_expect(context, make_mailbox(context), "allocating memory for records"))
        return;
    /* Without this attribute the host may not touch managed memory while any kernel runs, so a sweep would break it. */
    driver->cuDeviceGetAttribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, context->device);
    context->checks_managed_memory = concurrent;
    if (cg_core.options.access_checks)
        cg_table_open(context);
    context->updates.own_batches++;
}

static void close_streams(struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        cg_stream_recycle(*stream);
    cg_vector_free(&context->streams);
    cg_map_free(&context->per_thread_streams);
}

static struct cg_context *open_context(CUcontext handle)
{
    struct cg_context *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    context->handle = handle;
    context->legacy = cg_legacy_stream_new(context, NULL);
    context->own = context->legacy ? cg_stream_new(context->legacy, NULL, false) : NULL;
    if (!context->own) {
        close_streams(context);
        free(context);
        return NULL;
    }
    cg_context_list(context);
    CG_IN_CONTEXT(context);
    set_up(context);
    return context;
}

struct cg_context *cg_context_of(CUcontext handle)
{
    struct cg_stream *green = cg_green_legacy_stream(handle);
    struct cg_context *context = green ? green->context : cg_context_find(handle);
    if (context || !handle)
        return context;
    /* A primary context that was reset can still be current, but is unusable until it is retained again. */
    unsigned version;
    return cg_core.driver->cuCtxGetApiVersion(handle, &version) == CUDA_SUCCESS ? open_context(handle) : NULL;
}

struct cg_context *cg_context_current(void)
{
    CUcontext handle = NULL;
    cg_core.driver->cuCtxGetCurrent(&handle);
    return cg_context_of(handle);
}

struct cg_stream *cg_legacy_stream_of(CUcontext handle)
{
    if (!handle)
        cg_core.driver->cuCtxGetCurrent(&handle);
    struct cg_stream *green = cg_green_legacy_stream(handle);
    struct cg_context *context = green ? NULL : cg_context_of(handle);
    return context ? context->legacy : green;
}

struct cg_stream *cg_stream_of(CUstream handle)
{
    bool is_default = cg_is_default_stream(handle);
    struct cg_stream *legacy = is_default ? cg_legacy_stream_of(NULL) : NULL;
    struct cg_stream *stream = legacy || !is_default ? cg_stream_find(legacy, handle) : NULL;
    if (stream)
        return stream;
    CUcontext owner;
    unsigned flags = 0;
    if (!is_default && cg_core.driver->cuStreamGetCtx(handle, &owner) == CUDA_SUCCESS) {
        legacy = cg_legacy_stream_of(owner);
        cg_core.driver->cuStreamGetFlags(handle, &flags);
    }
    stream = legacy ? cg_stream_new(legacy, handle, !(flags & CU_STREAM_NON_BLOCKING)) : NULL;
    if (stream)
        cg_order_note_new_stream(stream);
    return stream;
}

static bool has_other_streams(const struct cg_stream *legacy)
{
    CG_VECTOR_EACH (stream, &legacy->context->streams)
        if (*stream != legacy && (*stream)->legacy == legacy)
            return true;
    return false;
}

static bool is_finished(const struct cg_stream *stream)
{
    bool needs_sweep = stream->progress.last_kernel > stream->progress.sweep_queued_through &&
                       cg_core.options.verify != CG_VERIFY_EXIT;
    return stream->destroyed && !cg_stream_is_busy(stream) && !needs_sweep && !stream->has_pieces &&
           !stream->backlog.blocks.first && !stream->backlog.stale.count &&
           !(stream->green && has_other_streams(stream));
}

void cg_streams_recycle_idle(struct cg_context *context)
{
    size_t kept = 0;
    CG_VECTOR_EACH (stream, &context->streams) {
        if (is_finished(*stream)) {
            cg_marker_release(*stream);
            cg_stream_recycle(*stream);
        } else {
            context->streams.items[kept++] = *stream;
        }
    }
    context->streams.count = kept;
}

void cg_context_close(struct cg_context *context)
{
    cg_context_unlist(context);
    context->mailbox.host = NULL;
    cg_unwritten_close(context);
    close_streams(context);
    cg_table_close(&context->table);
    cg_zone_list_close(&context->zones);
    cg_sites_close(context);
    cg_map_free_with_values(&context->textures.buffers);
}
