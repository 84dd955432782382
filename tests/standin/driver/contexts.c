#include "tests/standin/driver/streams.h"

#include <stdio.h>

#define CONTEXT_STACK_DEPTH 32

static int device_count;
static struct CUctx_st primaries[MAX_DEVICES];
/* Never freed, as a destroyed context may still be current on some thread. */
static CG_VECTOR(CUcontext) created;
static _Thread_local CUcontext context_stack[CONTEXT_STACK_DEPTH];
static _Thread_local size_t stack_depth;

CUresult devices_start(void)
{
    device_count = (int)cg_min(setting("STANDIN_DEVICES", 2), MAX_DEVICES);
    if (device_count == 0)
        return CUDA_ERROR_NO_DEVICE;
    for (int device = 0; device < device_count; device++) {
        primaries[device].device = device;
        handle_add(HANDLE_CONTEXT, &primaries[device]);
    }
    arena_start();
    return CUDA_SUCCESS;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUcontext current_context(void)
{
    return stack_depth ? context_stack[stack_depth - 1] : NULL;
}

static CUresult context_exists(CUcontext context)
{
    if (handle_require(HANDLE_CONTEXT, context) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_check(CUcontext context)
{
    TRY(context_exists(context));
    return context->fault;
}

static void start_context(CUcontext context)
{
    static uint64_t last_id;
    context->alive = true;
    context->id = ++last_id;
    context->legacy = stream_new(context, CU_STREAM_DEFAULT, 0);
}

static void end_context(CUcontext context)
{
    if (!context->alive)
        return;
    context_wait(context);
    CG_VECTOR_EACH (stream, &context->streams)
        stream_destroy(*stream);
    CG_VECTOR_EACH (event, &context->events)
        handle_free(*event);
    context->streams.count = context->events.count = 0;
    modules_unload_all(context);
    blocks_free_all(context);
    context->alive = false;
    context->fault = CUDA_SUCCESS;
    context->peers = 0;
}

API(cuDeviceGetCount, , 2000, NEEDS_INIT, (int *)count)
{
    *count = device_count;
    return CUDA_SUCCESS;
}

API(cuDeviceGet, , 2000, NEEDS_INIT, (CUdevice *)device, (int)ordinal)
{
    *device = ordinal;
    return device_check(ordinal);
}

API(cuDeviceGetName, , 2000, NEEDS_INIT, (char *)name, (int)size, (CUdevice)device)
{
    (void)snprintf(name, (size_t)size, "Stand-in %d", device);
    return device_check(device);
}

API(cuDeviceTotalMem, _v2, 3020, NEEDS_INIT, (size_t *)size, (CUdevice)device)
{
    *size = device_memory_total();
    return device_check(device);
}

API(cuDeviceGetAttribute, , 2000, NEEDS_INIT, (int *)value, (CUdevice_attribute)attribute, (CUdevice)device)
{
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = COMPUTE_MAJOR,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = MULTIPROCESSORS,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_THREADS_PER_BLOCK,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2 * MAX_THREADS_PER_BLOCK,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = DEFAULT_SHARED_LIMIT,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = LARGEST_SHARED_LIMIT,
        [CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY] = 65536,
        [CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT] = SMALL_UNIT,
        [CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT] = 32,
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
        [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
        [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
        [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = 1,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
    };
    TRY(device_check(device));
    if ((unsigned)attribute >= CG_COUNT(values))
        return CUDA_ERROR_INVALID_VALUE;
    *value = values[attribute];
    return CUDA_SUCCESS;
}

API(cuDeviceCanAccessPeer, , 4000, NEEDS_INIT, (int *)can, (CUdevice)device, (CUdevice)peer)
{
    *can = device != peer;
    TRY(device_check(device));
    return device_check(peer);
}

API(cuDevicePrimaryCtxRetain, , 7000, NEEDS_INIT, (CUcontext *)context, (CUdevice)device)
{
    TRY(device_check(device));
    *context = &primaries[device];
    if (!primaries[device].alive)
        start_context(*context);
    primaries[device].retains++;
    return CUDA_SUCCESS;
}

API(cuDevicePrimaryCtxRelease, _v2, 11000, NEEDS_INIT, (CUdevice)device)
{
    TRY(device_check(device));
    if (primaries[device].retains == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--primaries[device].retains == 0)
        end_context(&primaries[device]);
    return CUDA_SUCCESS;
}

API(cuDevicePrimaryCtxRelease, , 7000, NEEDS_INIT, (CUdevice)device)
{
    return on_cuDevicePrimaryCtxRelease_11000(device);
}

API(cuDevicePrimaryCtxReset, _v2, 11000, NEEDS_INIT, (CUdevice)device)
{
    TRY(device_check(device));
    end_context(&primaries[device]);
    return CUDA_SUCCESS;
}

API(cuDevicePrimaryCtxReset, , 7000, NEEDS_INIT, (CUdevice)device)
{
    return on_cuDevicePrimaryCtxReset_11000(device);
}

API(cuDevicePrimaryCtxGetState, , 7000, NEEDS_INIT, (CUdevice)device, (unsigned *)flags, (int *)active)
{
    TRY(device_check(device));
    *flags = 0;
    *active = primaries[device].alive;
    return CUDA_SUCCESS;
}

API(cuCtxPushCurrent, _v2, 4000, NEEDS_INIT, (CUcontext)context)
{
    if (handle_require(HANDLE_CONTEXT, context) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_CONTEXT;
    MUST(stack_depth < CONTEXT_STACK_DEPTH);
    context_stack[stack_depth++] = context;
    return CUDA_SUCCESS;
}

API(cuCtxPopCurrent, _v2, 4000, NEEDS_INIT, (CUcontext *)context)
{
    if (stack_depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    GIVE(context, current_context());
    stack_depth--;
    return CUDA_SUCCESS;
}

API(cuCtxSetCurrent, , 4000, NEEDS_INIT, (CUcontext)context)
{
    stack_depth -= stack_depth > 0;
    return context ? on_cuCtxPushCurrent_4000(context) : CUDA_SUCCESS;
}

API(cuCtxGetCurrent, , 4000, NEEDS_INIT, (CUcontext *)context)
{
    *context = current_context();
    return CUDA_SUCCESS;
}

API(cuCtxCreate, _v2, 3020, NEEDS_INIT, (CUcontext *)context, (unsigned)flags, (CUdevice)device)
{
    TRY(device_check(device));
    *context = handle_new(HANDLE_CONTEXT, sizeof **context);
    (*context)->device = device;
    MUST(cg_vector_push(&created, *context));
    start_context(*context);
    return on_cuCtxPushCurrent_4000(*context);
}

API(cuCtxCreate, _v3, 11040, NEEDS_INIT, (CUcontext *)context, (CUexecAffinityParam *)affinities, (int)count,
    (unsigned)flags, (CUdevice)device)
{
    return on_cuCtxCreate_3020(context, flags, device);
}

API(cuCtxCreate, _v4, 12050, NEEDS_INIT, (CUcontext *)context, (void *)parameters, (unsigned)flags, (CUdevice)device)
{
    return on_cuCtxCreate_3020(context, flags, device);
}

API(cuCtxDestroy, _v2, 4000, NEEDS_INIT, (CUcontext)context)
{
    TRY(context_exists(context));
    if (context == &primaries[context->device])
        return CUDA_ERROR_INVALID_CONTEXT;
    end_context(context);
    stack_depth -= current_context() == context;
    return CUDA_SUCCESS;
}

API(cuCtxGetDevice, _v2, 13000, NEEDS_INIT, (CUdevice *)device, (CUcontext)context)
{
    context = context ? context : current_context();
    TRY(context_exists(context));
    *device = context->device;
    return CUDA_SUCCESS;
}

API(cuCtxGetDevice, , 2000, NEEDS_INIT, (CUdevice *)device)
{
    return on_cuCtxGetDevice_13000(device, NULL);
}

API(cuCtxGetId, , 12000, NEEDS_INIT, (CUcontext)context, (unsigned long long *)id)
{
    context = context ? context : current_context();
    TRY(context_exists(context));
    *id = context->id;
    return CUDA_SUCCESS;
}

API(cuCtxSynchronize, _v2, 13000, NEEDS_INIT, (CUcontext)context)
{
    context = context ? context : current_context();
    TRY(context_check(context));
    TRY(capture_refuse_context_wait(context));
    return context_wait(context);
}

API(cuCtxSynchronize, , 2000, NEEDS_INIT, (void))
{
    return on_cuCtxSynchronize_13000(NULL);
}

API(cuCtxGetStreamPriorityRange, , 5050, NEEDS_CONTEXT, (int *)least, (int *)greatest)
{
    GIVE(least, 0);
    GIVE(greatest, -5);
    return CUDA_SUCCESS;
}

API(cuCtxEnablePeerAccess, , 4000, NEEDS_CONTEXT, (CUcontext)peer, (unsigned)flags)
{
    TRY(context_check(peer));
    if (current_context()->peers & 1U << peer->device)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    current_context()->peers |= 1U << peer->device;
    return CUDA_SUCCESS;
}

API(cuCtxDisablePeerAccess, , 4000, NEEDS_CONTEXT, (CUcontext)peer)
{
    TRY(context_check(peer));
    if (!(current_context()->peers & 1U << peer->device))
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    current_context()->peers &= ~(1U << peer->device);
    return CUDA_SUCCESS;
}

API(cuCtxGetApiVersion, , 3020, NEEDS_INIT, (CUcontext)context, (unsigned *)version)
{
    TRY(context_exists(context ? context : current_context()));
    *version = 3020;
    return CUDA_SUCCESS;
}
