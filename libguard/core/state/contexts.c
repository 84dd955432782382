#include "libguard/core/state/contexts.h"

#include "libguard/core/state/core.h"

struct cg_context *cg_contexts;
CG_THREAD_LOCAL bool cg_thread_met_fault;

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

void cg_context_leave(struct cg_context_scope *scope)
{
    CUcontext popped;
    if (scope->relaxed)
        cg_core.driver->cuThreadExchangeStreamCaptureMode(&scope->mode);
    if (scope->pushed)
        cg_core.driver->cuCtxPopCurrent(&popped);
}

static bool is_memory_fault(CUresult result)
{
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_MISALIGNED_ADDRESS ||
           result == CUDA_ERROR_INVALID_ADDRESS_SPACE || result == CUDA_ERROR_HARDWARE_STACK_ERROR ||
           result == CUDA_ERROR_INVALID_PC;
}

bool cg_is_fatal(CUresult result)
{
    return is_memory_fault(result) || result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_LAUNCH_FAILED ||
           result == CUDA_ERROR_ILLEGAL_INSTRUCTION || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           result == CUDA_ERROR_ECC_UNCORRECTABLE || result == CUDA_ERROR_DEINITIALIZED ||
           result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

bool cg_context_expect(struct cg_context *context, CUresult result, const char *what)
{
    if (result == CUDA_SUCCESS)
        return true;
    if (cg_is_fatal(result)) {
        if (is_memory_fault(result) && !context->faulted && !context->closed) {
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
