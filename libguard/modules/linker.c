#include "libguard/modules/linker.h"

#include "libguard/modules/environment.h"
#include "libguard/modules/jit_options.h"

#define LOG_SIZE (64 << 10)
/* CUjit_target adds these to the architecture. */
#define TARGET_VARIANT_A 0x10000
#define TARGET_VARIANT_F 0x20000

struct link {
    const cg_texts *objects;
    struct cg_text *cubin;
    struct cg_jit_list options;
    char log[LOG_SIZE];
};

static CUresult run_link(struct link *link)
{
    const struct cg_driver *driver = cg_modules_driver;
    struct cg_jit_list options = link->options; /* a copy, since the driver writes to it */
    CUlinkState state;
    CUresult result = driver->cuLinkCreate(options.count, options.names, options.values, &state);
    if (result != CUDA_SUCCESS)
        return result;
    for (size_t i = 0; i < link->objects->count && result == CUDA_SUCCESS; i++)
        result = driver->cuLinkAddData(state, CU_JIT_INPUT_CUBIN, link->objects->items[i].data,
                                       link->objects->items[i].length, "cudaguard", 0, NULL, NULL);
    void *linked;
    size_t size;
    if (result == CUDA_SUCCESS && (result = driver->cuLinkComplete(state, &linked, &size)) == CUDA_SUCCESS)
        cg_text_append(link->cubin, linked, size);
    driver->cuLinkDestroy(state);
    return result;
}

static CUdevice device_to_borrow(void)
{
    int count = 0;
    cg_modules_driver->cuDeviceGetCount(&count);
    for (CUdevice device = 0; device < count; device++) {
        unsigned flags;
        int active;
        if (cg_modules_driver->cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active)
            return device;
    }
    return 0;
}

/* A library can be loaded with no context, but the linker needs one. */
static CUresult link_in_borrowed_context(struct link *link)
{
    const struct cg_driver *driver = cg_modules_driver;
    CUdevice device = device_to_borrow();
    CUcontext context;
    CUresult result = driver->cuDevicePrimaryCtxRetain(&context, device);
    if (result != CUDA_SUCCESS)
        return result;
    result = driver->cuCtxPushCurrent(context);
    if (result == CUDA_SUCCESS) {
        result = run_link(link);
        driver->cuCtxPopCurrent(&context);
    }
    driver->cuDevicePrimaryCtxRelease(device);
    return result;
}

enum cg_skip_reason cg_link(const cg_texts *objects, struct cg_target target, bool with_debug_info,
                            struct cg_text *cubin, struct cg_text *log)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return CG_SKIP_NO_MEMORY;
    link->objects = objects;
    link->cubin = cubin;
    cg_jit_list_add(&link->options, CU_JIT_ERROR_LOG_BUFFER, (uintptr_t)link->log);
    cg_jit_list_add(&link->options, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, sizeof link->log - 1);
    cg_jit_list_add(&link->options, CU_JIT_TARGET,
                    target.arch + (target.variant == 'a' ? TARGET_VARIANT_A
                                   : target.variant      ? TARGET_VARIANT_F
                                                         : 0));
    if (with_debug_info)
        cg_jit_list_add(&link->options, CU_JIT_GENERATE_DEBUG_INFO, 1);

    CUresult result = run_link(link);
    if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED)
        result = link_in_borrowed_context(link);
    enum cg_skip_reason reason = cubin->failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NONE;
    if (result != CUDA_SUCCESS) {
        cg_text_printf(log, "%s%slinking failed with driver error %d\n", link->log, link->log[0] ? "\n" : "", result);
        /* If the linker has no complaint, the failure lies with the driver, and a later run may not meet it. */
        reason = link->log[0] && result != CUDA_ERROR_OUT_OF_MEMORY ? CG_SKIP_NOT_ASSEMBLED : CG_SKIP_NOT_LOADED;
    }
    free(link);
    return reason;
}
