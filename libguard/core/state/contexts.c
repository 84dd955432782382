#include "libguard/core/state/contexts.h"

#include "libguard/core/state/core.h"

struct cg_context *cg_contexts;
CG_THREAD_LOCAL bool cg_thread_met_fault;

static struct cg_context_scope enter(const struct cg_context *context, CUcontext handle, bool relaxes)
{
    const struct cg_driver *driver = cg_core.driver;
    struct cg_context_scope scope = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;
    driver->cuCtxGetCurrent(&current);
    if (handle && !context->closed && current != handle)
        scope.pushed = driver->cuCtxPushCurrent(handle) == CUDA_SUCCESS;
    if (relaxes && cg_core.open_captures)
        scope.relaxed = driver->cuThreadExchangeStreamCaptureMode(&scope.mode) == CUDA_SUCCESS;
    return scope;
}

struct cg_context_scope cg_context_enter(const struct cg_context *context)
{
    return enter(context, context ? context->handle : NULL, true);
}

struct cg_context_scope cg_context_enter_as_program(const struct cg_context *context)
{
    return enter(context, context ? context->handle : NULL, false);
}

struct cg_context_scope cg_stream_enter(const struct cg_stream *stream)
{
    return enter(stream->context, stream->green && !stream->destroyed ? stream->green : stream->context->handle, true);
}

void cg_context_leave(struct cg_context_scope *scope)
{
    CUcontext popped;
    if (scope->relaxed)
        cg_core.driver->cuThreadExchangeStreamCaptureMode(&scope->mode);
    if (scope->pushed)
        cg_core.driver->cuCtxPopCurrent(&popped);
}

/* Whether the device has killed the context. The numbers are errors that older headers don't name. */
static bool is_fault(CUresult result)
{
    enum { CONTAINED = 226, TENSOR_MEMORY_LEAK = 721, MPS_CLIENT_TERMINATED = 810 };
    switch ((int)result) {
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CONTAINED:
    case MPS_CLIENT_TERMINATED:
    case TENSOR_MEMORY_LEAK:
        return true;
    default:
        return false;
    }
}

bool cg_is_fatal(CUresult result)
{
    return is_fault(result) || result == CUDA_ERROR_DEINITIALIZED || result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

bool cg_context_expect(struct cg_context *context, CUresult result, const char *what)
{
    if (result == CUDA_SUCCESS)
        return true;
    if (cg_is_fatal(result)) {
        if (is_fault(result) && !context->faulted && !context->closed) {
            context->unreported_fault = result;
            cg_thread_met_fault = true;
        }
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

struct cg_context *cg_context_find(CUcontext handle)
{
    struct cg_context *context = cg_contexts;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

void cg_context_list(struct cg_context *context)
{
    context->next = cg_contexts;
    cg_contexts = context;
    cg_core.has_had_context = true;
}

void cg_context_unlist(struct cg_context *context)
{
    struct cg_context **place = &cg_contexts;
    while (*place != context)
        place = &(*place)->next;
    *place = context->next;
    context->closed = true;
}
