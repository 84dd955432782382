#include "libguard/core/calls/lifetime.h"

#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/findings/fault.h"
#include "libguard/core/findings/waits.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/fence.h"
#include "libguard/core/heap/quarantine.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"
#include "libguard/modules/modules.h"

void cg_context_created(CUcontext handle)
{
    CG_LOCK_BLOCK();
    cg_context_of(handle);
}

void cg_context_attached(CUcontext handle)
{
    CG_LOCK_BLOCK();
    struct cg_context *context = cg_context_of(handle);
    if (context)
        context->attachments++;
}

void cg_primary_context_retained(CUcontext handle, CUdevice ordinal)
{
    CG_LOCK_BLOCK();
    struct cg_device *device = cg_device_of(ordinal);
    device->primary_retains++;
    device->primary = handle;
    cg_context_of(handle);
}

void cg_green_context_created(CUcontext handle, CUdevice ordinal)
{
    CUcontext primary;
    if (cg_core.driver->cuDevicePrimaryCtxRetain(&primary, ordinal) != CUDA_SUCCESS)
        return;
    cg_primary_context_retained(primary, ordinal);
    cg_core.driver->cuDevicePrimaryCtxRelease(ordinal);
    CG_LOCK_BLOCK();
    struct cg_context *context = cg_context_find(primary);
    if (context && !cg_legacy_stream_new(context, handle))
        cg_context_expect(context, CUDA_ERROR_OUT_OF_MEMORY, "noting a green context");
}

static struct cg_context *prepare_for_end(struct cg_context *context)
{
    if (!context || context->closing)
        return NULL;
    cg_sync_fully(context, CG_TIMEOUT_AT_END_MS);
    if (cg_context_works(context) && !context->waits.own_stream_is_blocked) {
        cg_quarantine_release_ordered(context);
        cg_own_stream_wait(context);
    }
    cg_faults_report();
    context->closing = true;
    return context;
}

struct cg_context *cg_context_ending(CUcontext handle)
{
    CG_LOCK_BLOCK();
    return prepare_for_end(cg_context_find(handle));
}

struct cg_context *cg_context_detaching(CUcontext handle)
{
    CG_LOCK_BLOCK();
    struct cg_context *context = cg_context_find(handle), *ending = NULL;
    if (context && context->attachments)
        context->attachments--;
    else if (context && handle != cg_device_of(context->device)->primary)
        ending = prepare_for_end(context);
    return ending;
}

struct cg_context *cg_primary_context_ending(CUdevice ordinal, bool is_reset)
{
    CG_LOCK_BLOCK();
    struct cg_device *device = cg_device_of(ordinal);
    if (!is_reset && device->primary_retains)
        device->primary_retains--;
    return is_reset || !device->primary_retains ? prepare_for_end(cg_context_find(device->primary)) : NULL;
}

struct cg_context *cg_green_context_ending(CUcontext handle)
{
    cg_lock();
    const struct cg_stream *legacy = cg_green_legacy_stream(handle);
    const struct cg_context *context = legacy ? legacy->context : NULL;
    for (size_t index = 0; context && index < context->streams.count; index++)
        if (context->streams.items[index]->legacy == legacy)
            cg_stream_end(context->streams.items[index]);
    cg_unlock();
    cg_modules_forget_context(handle);
    return context ? cg_primary_context_ending(context->device, false) : NULL;
}

static void report_leak(const struct cg_block *block)
{
    if (cg_core.options.leak_check && cg_kind_is_ours(block->kind) && !block->died && !block->pool.framework_owned)
        cg_submit(&(struct cg_finding){.kind = CG_KIND_LEAK,
                                       .detector = CG_DETECTOR_API,
                                       .space = CG_SPACE_GLOBAL,
                                       .device = block->device,
                                       .stack = block->stack,
                                       .allocation = cg_block_buffer(block)});
}

void cg_report_leaks(void)
{
    if (!cg_core.options.leak_check)
        return;
    for (const struct cg_block *block = cg_allocation_from(0); block; block = cg_allocation_from(block->high))
        if (!block->context || !block->context->faulted)
            report_leak(block);
}

static bool outlives_context(const struct cg_block *block)
{
    return !block->died && (block->kind == CG_BLOCK_POOL || block->kind == CG_BLOCK_MAPPING);
}

static void forget_blocks(struct cg_context *context)
{
    for (struct cg_block *piece = cg_piece_from(0), *next; piece; piece = next) {
        next = cg_piece_from(piece->high);
        if (piece->context == context)
            cg_block_abandon(piece);
    }
    for (struct cg_block *block = cg_allocation_from(0), *next; block; block = next) {
        next = cg_allocation_from(block->high);
        if (block->context != context)
            continue;
        if (outlives_context(block)) {
            cg_block_orphan(block);
            continue;
        }
        /* After a fault the program had no way to free anything. */
        if (!context->faulted)
            report_leak(block);
        if (block->kind == CG_BLOCK_FENCE)
            cg_fence_dismantle(block);
        cg_block_abandon(block);
    }
    CG_VECTOR_EACH (stream, &context->streams)
        cg_backlog_discard(*stream);
}

static bool is_still_active(const struct cg_context *context)
{
    unsigned flags;
    int active = 0;
    return cg_core.driver->cuDevicePrimaryCtxGetState(context->device, &flags, &active) == CUDA_SUCCESS && active;
}

CUresult cg_context_ended(struct cg_context *context, enum cg_ending ending, CUresult result)
{
    if (!context)
        return result;
    CG_LOCK_BLOCK();
    if (result != CUDA_SUCCESS || (ending == CG_ENDS_IF_INACTIVE && is_still_active(context))) {
        context->closing = false;
    } else {
        forget_blocks(context);
        cg_context_close(context);
        cg_modules_forget_context(context->handle);
    }
    return result;
}
