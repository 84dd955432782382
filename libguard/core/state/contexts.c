#include "libguard/core/state/context.h"

#include "libguard/core/calls/watcher.h"
#include "libguard/core/findings/fault.h"
#include "libguard/core/mirror/sites.h"
#include "libguard/core/state/core.h"

#include <string.h>

#define LARGEST_MEMORY_CHUNK (16 * CG_PAGE_SIZE)

struct cg_context *cg_contexts;

struct cg_context_scope cg_context_enter_as_program(const struct cg_context *context)
{
    const struct cg_driver *driver = cg_core.driver;
    struct cg_context_scope scope = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;
    driver->cuCtxGetCurrent(&current);
    if (context && !context->closed && current != context->handle)
        scope.pushed = driver->cuCtxPushCurrent(context->handle) == CUDA_SUCCESS;
    return scope;
}

struct cg_context_scope cg_context_enter(const struct cg_context *context)
{
    struct cg_context_scope scope = cg_context_enter_as_program(context);
    if (cg_core.open_captures)
        scope.relaxed = cg_core.driver->cuThreadExchangeStreamCaptureMode(&scope.mode) == CUDA_SUCCESS;
    return scope;
}

void cg_context_leave(struct cg_context_scope scope)
{
    CUcontext popped;
    if (scope.relaxed)
        cg_core.driver->cuThreadExchangeStreamCaptureMode(&scope.mode);
    if (scope.pushed)
        cg_core.driver->cuCtxPopCurrent(&popped);
}

bool cg_context_expect(struct cg_context *context, CUresult result, const char *what)
{
    if (result == CUDA_SUCCESS)
        return true;
    if (cg_is_memory_fault(result)) {
        cg_fault_report(context, result);
    } else if (cg_is_fatal(result)) {
        context->faulted = true;
    } else if (cg_context_works(context)) {
        const char *name = "an unknown error";
        cg_core.driver->cuGetErrorName(result, &name);
        cg_notice(1, "%s failed on device %d with %s; from here on only copies and frees are checked there", what,
                  context->device, name);
        context->degraded = true;
        cg_core.degraded_contexts++;
    }
    return false;
}

uint64_t cg_context_take_memory(struct cg_context *context, uint64_t size)
{
    const struct cg_driver *driver = cg_core.driver;
    struct cg_range *spare = &context->spare_memory;
    size = cg_round_up(size, CG_GRANULE);
    if (spare->end - spare->start < size) {
        uint64_t usual = cg_min(context->memory_taken / 4, LARGEST_MEMORY_CHUNK);
        uint64_t chunk = cg_round_up(cg_max(size, usual), CG_PAGE_SIZE);
        CUdeviceptr address;
        if (driver->cuMemAlloc(&address, chunk) != CUDA_SUCCESS ||
            !cg_context_expect(context, driver->cuMemsetD32Async(address, 0, chunk / 4, context->own->handle),
                               "clearing memory"))
            return 0;
        context->own_batches++;
        context->memory_taken += chunk;
        *spare = (struct cg_range){address, address + chunk};
    }
    spare->start += size;
    return spare->start - size;
}

static CUresult make_own_stream(struct cg_context *context)
{
    const struct cg_driver *driver = cg_core.driver;
    /* At the highest priority our work starts as soon as any block of the program's ends. */
    int lowest, highest = 0;
    driver->cuCtxGetStreamPriorityRange(&lowest, &highest);
    CUresult result = driver->cuStreamCreateWithPriority(&context->own->handle, CU_STREAM_NON_BLOCKING, highest);
    return result ? result : driver->cuEventCreate(&context->own_progress, CU_EVENT_DISABLE_TIMING);
}

static CUresult make_mailbox(struct cg_context *context)
{
    const struct cg_driver *driver = cg_core.driver;
    void *host;
    CUdeviceptr records = 0, tickets = 0;
    CUresult result = driver->cuMemHostAlloc(&host, sizeof *context->host, CU_MEMHOSTALLOC_DEVICEMAP);
    if (result)
        return result;
    context->host = memset(host, 0, sizeof *context->host);
    result = driver->cuMemHostGetDevicePointer(&records, host, 0);
    /* An allocation of its own: it keeps a page of small blocks alive, which makes cg_wait_as_free cheap. */
    if (!result)
        result = driver->cuMemAlloc(&tickets, CG_GRANULE);
    if (!result)
        result = driver->cuMemsetD32Async(tickets, 0, CG_GRANULE / 4, context->own->handle);
    context->mailbox = (struct cg_mailbox){tickets, records};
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
    /* Elsewhere the host may not touch managed memory while any kernel runs, a sweep included. */
    driver->cuDeviceGetAttribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, context->device);
    context->checks_managed_memory = concurrent;
    if (cg_core.options.access_checks)
        cg_table_open(context);
    context->own_batches++;
}

static struct cg_context *open_context(CUcontext handle)
{
    struct cg_context *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    context->handle = handle;
    context->own = cg_stream_new(context, NULL);
    context->legacy = cg_stream_new(context, CU_STREAM_LEGACY);
    if (!context->own || !context->legacy) {
        cg_streams_close(context);
        free(context);
        return NULL;
    }
    context->next = cg_contexts;
    cg_contexts = context;
    struct cg_context_scope scope = cg_context_enter(context);
    set_up(context);
    cg_context_leave(scope);
    cg_watcher_start();
    return context;
}

struct cg_context *cg_context_find(CUcontext handle)
{
    struct cg_context *context = cg_contexts;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

struct cg_context *cg_context_of(CUcontext handle)
{
    struct cg_context *context = cg_context_find(handle);
    if (context || !handle)
        return context;
    /* A primary context that was reset stays current until it is retained again. */
    unsigned version;
    return cg_core.driver->cuCtxGetApiVersion(handle, &version) == CUDA_SUCCESS ? open_context(handle) : NULL;
}

struct cg_context *cg_context_current(void)
{
    CUcontext handle = NULL;
    cg_core.driver->cuCtxGetCurrent(&handle);
    return cg_context_of(handle);
}

void cg_context_close(struct cg_context *context)
{
    struct cg_context **place = &cg_contexts;
    while (*place != context)
        place = &(*place)->next;
    *place = context->next;
    context->closed = true;
    context->host = NULL;
    cg_streams_close(context);
    cg_table_close(&context->table);
    cg_zone_list_close(&context->zones);
    cg_sites_close(context);
}
