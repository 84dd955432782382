#include "libguard/modules/assembler.h"

#include "libguard/modules/environment.h"
#include "libguard/modules/jit_options.h"
#include "libguard/modules/ptx_compiler.h"

#include <string.h>

#define LOG_SIZE (64 << 10)
/* CUjit_target adds these to the architecture. */
#define TARGET_VARIANT_A 0x10000
#define TARGET_VARIANT_F 0x20000

struct link {
    const struct cg_recipe *recipe;
    CUlinkState state;
    struct cg_jit_list options; /* the driver writes to these until the state is destroyed */
    char log[LOG_SIZE];
};

static CUresult add_copy(struct link *link, const struct cg_input *input)
{
    struct cg_text copy = {0};
    struct cg_jit_list options = {0};
    cg_write_bytes(&copy, input->bytes);
    if (input->is_ptx)
        cg_jit_from_ptxas(&options, &input->options);
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (!copy.failed)
        result = cg_modules_driver->cuLinkAddData(link->state, input->is_ptx ? CU_JIT_INPUT_PTX : CU_JIT_INPUT_CUBIN,
                                                  copy.data, copy.length + input->is_ptx, "cudaguard", options.count,
                                                  options.names, options.values);
    cg_text_free(&copy);
    return result;
}

static CUresult add_input(struct link *link, const struct cg_input *input, struct cg_text *log)
{
    if (!input->is_ptx || !cg_ptx_compiler_present())
        return add_copy(link, input);
    struct cg_text object = {0};
    CUresult result = CUDA_ERROR_INVALID_PTX;
    if (cg_ptx_compile(input, link->recipe->target, &object, log))
        result = add_copy(link, &(struct cg_input){.bytes = cg_bytes_of_text(&object)});
    cg_text_free(&object);
    return result;
}

static CUresult run_link(struct link *link, const cg_inputs *inputs, struct cg_text *cubin, struct cg_text *log)
{
    const struct cg_driver *driver = cg_modules_driver;
    struct cg_target target = link->recipe->target;
    struct cg_jit_list *options = &link->options;
    options->count = 0;
    cg_jit_list_add(options, CU_JIT_ERROR_LOG_BUFFER, (uintptr_t)link->log);
    cg_jit_list_add(options, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, sizeof link->log - 1);
    cg_jit_list_add(options, CU_JIT_TARGET,
                    target.arch + (target.variant == 'a' ? TARGET_VARIANT_A
                                   : target.variant      ? TARGET_VARIANT_F
                                                         : 0));
    for (size_t i = 0; i < inputs->count && !cg_jit_list_has(options, CU_JIT_GENERATE_DEBUG_INFO); i++)
        if (cg_ptxas_option(&inputs->items[i].options, "device-debug"))
            cg_jit_list_add(options, CU_JIT_GENERATE_DEBUG_INFO, 1);

    CUresult result = driver->cuLinkCreate(options->count, options->names, options->values, &link->state);
    if (result != CUDA_SUCCESS)
        return result;
    for (size_t i = 0; i < inputs->count && result == CUDA_SUCCESS; i++)
        result = add_input(link, &inputs->items[i], log);
    void *linked;
    size_t size;
    if (result == CUDA_SUCCESS && (result = driver->cuLinkComplete(link->state, &linked, &size)) == CUDA_SUCCESS)
        cg_text_append(cubin, linked, size);
    driver->cuLinkDestroy(link->state);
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
static CUresult link_in_borrowed_context(struct link *link, const cg_inputs *inputs, struct cg_text *cubin,
                                         struct cg_text *log)
{
    const struct cg_driver *driver = cg_modules_driver;
    CUdevice device = device_to_borrow();
    CUcontext context;
    CUresult result = driver->cuDevicePrimaryCtxRetain(&context, device);
    if (result != CUDA_SUCCESS)
        return result;
    result = driver->cuCtxPushCurrent(context);
    if (result == CUDA_SUCCESS) {
        result = run_link(link, inputs, cubin, log);
        driver->cuCtxPopCurrent(&context);
    }
    driver->cuDevicePrimaryCtxRelease(device);
    return result;
}

bool cg_assemble(const struct cg_recipe *recipe, const cg_inputs *inputs, struct cg_text *cubin, struct cg_text *log)
{
    if (!recipe->linked && cg_ptx_compiler_present())
        return cg_ptx_compile(&inputs->items[0], recipe->target, cubin, log);

    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return false;
    link->recipe = recipe;
    CUresult result = run_link(link, inputs, cubin, log);
    if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED)
        result = link_in_borrowed_context(link, inputs, cubin, log);
    if (result != CUDA_SUCCESS)
        cg_text_printf(log, "%s%slinking failed with driver error %d\n", link->log, link->log[0] ? "\n" : "", result);
    free(link);
    return result == CUDA_SUCCESS && !cubin->failed;
}
