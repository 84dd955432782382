/* Modules, which belong to a context, and libraries, which get a module in each context that uses them. */
#include "tests/standin/driver/modules.h"

#define USUAL_REGISTERS 32

struct CUlib_st {
    struct program *program;
    CG_VECTOR(CUkernel) kernels;
    CG_VECTOR(CUmodule) modules;
};

static bool is_kernel(const struct symbol *symbol)
{
    return symbol && symbol->function && symbol->function->is_kernel;
}

static CUresult load_program(struct program **program, const void *image, unsigned count, const CUjit_option *options,
                             void **values)
{
    size_t size = 0;
    void *cubin = image_cubin(image, &size);
    if (cubin)
        return cubin_load(program, cubin, size);
    struct cg_text units = {0};
    CUresult result = image_units(image, &units);
    if (result == CUDA_SUCCESS)
        result = units_parse(program, &units, count, options, values);
    cg_text_free(&units);
    return result;
}

static bool reserve_variables(CUcontext context, uint64_t size, uint64_t *address)
{
    const struct block *block = size ? block_new(BLOCK_VARIABLES, size, context->device, &context->variables) : NULL;
    *address = block ? block->address : 0;
    return block || size == 0;
}

static void free_variables(const struct instance *instance)
{
    if (instance->globals)
        block_free(block_at(instance->globals));
    if (instance->constants)
        block_free(block_at(instance->constants));
    free(instance->image);
}

static CUresult module_new(CUmodule *made, const struct program *program, CUcontext context)
{
    struct instance instance = {.program = program};
    if (!reserve_variables(context, program->global_size, &instance.globals) ||
        !reserve_variables(context, program->constant_size ? CONSTANT_BANK_SIZE : 0, &instance.constants)) {
        free_variables(&instance);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (program->cubin)
        cubin_initialise(&instance);
    else
        instance_initialise(&instance);
    CUmodule module = *made = handle_new(HANDLE_MODULE, sizeof *module);
    module->context = context;
    module->instance = instance;
    MUST(cg_vector_push(&context->modules, module));
    for (size_t i = 0; i < program->symbols.count; i++) {
        const struct symbol *symbol = program->symbols.items[i];
        if (!is_kernel(symbol))
            continue;
        CUfunction function = handle_new(HANDLE_FUNCTION, sizeof *function);
        *function = (struct CUfunc_st){module, symbol->function, -1};
        MUST(cg_vector_push(&module->functions, function));
    }
    return CUDA_SUCCESS;
}

static void module_free(CUmodule module)
{
    CG_VECTOR_EACH (item, &module->context->modules)
        if (*item == module)
            VECTOR_DROP(&module->context->modules, item);
    if (module->library)
        CG_VECTOR_EACH (item, &module->library->modules)
            if (*item == module)
                VECTOR_DROP(&module->library->modules, item);
    CG_VECTOR_EACH (function, &module->functions)
        handle_free(*function);
    cg_vector_free(&module->functions);
    free_variables(&module->instance);
    if (module->owned)
        program_free(module->owned);
    handle_free(module);
}

void modules_unload_all(CUcontext context)
{
    while (context->modules.count > 0)
        module_free(context->modules.items[0]);
}

API(cuModuleLoadDataEx, , 2010, NEEDS_CONTEXT, (CUmodule *)module, (const void *)image, (unsigned)count,
    (CUjit_option *)options, (void **)values)
{
    struct program *program = NULL;
    TRY(load_program(&program, image, count, options, values));
    CUresult result = module_new(module, program, current_context());
    if (result == CUDA_SUCCESS)
        (*module)->owned = program;
    else
        program_free(program);
    return result;
}

API(cuModuleLoadData, , 2000, NEEDS_CONTEXT, (CUmodule *)module, (const void *)image)
{
    return on_cuModuleLoadDataEx_2010(module, image, 0, NULL, NULL);
}

API(cuModuleLoadFatBinary, , 2000, NEEDS_CONTEXT, (CUmodule *)module, (const void *)image)
{
    return on_cuModuleLoadData_2000(module, image);
}

API(cuModuleLoad, , 2000, NEEDS_CONTEXT, (CUmodule *)module, (const char *)path)
{
    struct cg_text contents = {0};
    TRY(read_image_file(path, &contents));
    CUresult result = on_cuModuleLoadData_2000(module, cg_text_string(&contents));
    cg_text_free(&contents);
    return result;
}

API(cuModuleUnload, , 2000, NEEDS_INIT, (CUmodule)module)
{
    TRY(handle_require(HANDLE_MODULE, module));
    if (module->library)
        return CUDA_ERROR_NOT_PERMITTED;
    TRY(context_wait(module->context));
    module_free(module);
    return CUDA_SUCCESS;
}

API(cuModuleGetLoadingMode, , 11070, NEEDS_INIT, (CUmoduleLoadingMode *)mode)
{
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

static CUfunction function_for(CUmodule module, const struct function *code)
{
    CG_VECTOR_EACH (function, &module->functions)
        if ((*function)->code == code)
            return *function;
    return NULL;
}

API(cuModuleGetFunction, , 2000, NEEDS_INIT, (CUfunction *)function, (CUmodule)module, (const char *)name)
{
    TRY(handle_require(HANDLE_MODULE, module));
    const struct symbol *symbol = program_find(module->instance.program, name);
    if (!is_kernel(symbol))
        return CUDA_ERROR_NOT_FOUND;
    *function = function_for(module, symbol->function);
    return CUDA_SUCCESS;
}

API(cuModuleGetFunctionCount, , 12040, NEEDS_INIT, (unsigned *)count, (CUmodule)module)
{
    TRY(handle_require(HANDLE_MODULE, module));
    *count = (unsigned)module->functions.count;
    return CUDA_SUCCESS;
}

API(cuModuleEnumerateFunctions, , 12040, NEEDS_INIT, (CUfunction *)functions, (unsigned)count, (CUmodule)module)
{
    TRY(handle_require(HANDLE_MODULE, module));
    for (size_t i = 0; i < cg_min(count, module->functions.count); i++)
        functions[i] = module->functions.items[i];
    return CUDA_SUCCESS;
}

API(cuFuncLoad, , 12040, NEEDS_INIT, (CUfunction)function)
{
    return handle_check(HANDLE_FUNCTION, function);
}

API(cuModuleGetGlobal, _v2, 3020, NEEDS_INIT, (CUdeviceptr *)address, (size_t *)size, (CUmodule)module,
    (const char *)name)
{
    TRY(handle_require(HANDLE_MODULE, module));
    const struct symbol *symbol = program_find(module->instance.program, name);
    if (!symbol || (symbol->space != SPACE_GLOBAL && symbol->space != SPACE_CONST))
        return CUDA_ERROR_NOT_FOUND;
    GIVE(address, variable_address(&module->instance, symbol));
    GIVE(size, symbol->size);
    return CUDA_SUCCESS;
}

API(cuLibraryLoadData, , 12000, NEEDS_INIT, (CUlibrary *)made, (const void *)image, (CUjit_option *)options,
    (void **)values, (unsigned)count, (CUlibraryOption *)library_options, (void **)library_values,
    (unsigned)library_count)
{
    struct program *program = NULL;
    TRY(load_program(&program, image, count, options, values));
    CUlibrary library = *made = handle_new(HANDLE_LIBRARY, sizeof *library);
    library->program = program;
    CG_VECTOR_EACH (symbol, &program->symbols) {
        if (!is_kernel(*symbol))
            continue;
        CUkernel kernel = handle_new(HANDLE_KERNEL, sizeof *kernel);
        *kernel = (struct CUkern_st){library, (*symbol)->function};
        MUST(cg_vector_push(&library->kernels, kernel));
    }
    return CUDA_SUCCESS;
}

API(cuLibraryLoadFromFile, , 12000, NEEDS_INIT, (CUlibrary *)library, (const char *)path, (CUjit_option *)options,
    (void **)values, (unsigned)count, (CUlibraryOption *)library_options, (void **)library_values,
    (unsigned)library_count)
{
    struct cg_text contents = {0};
    TRY(read_image_file(path, &contents));
    CUresult result =
        on_cuLibraryLoadData_12000(library, cg_text_string(&contents), options, values, count, NULL, NULL, 0);
    cg_text_free(&contents);
    return result;
}

API(cuLibraryUnload, , 12000, NEEDS_INIT, (CUlibrary)library)
{
    TRY(handle_require(HANDLE_LIBRARY, library));
    for (size_t i = 0; i < library->modules.count; i++)
        context_wait(library->modules.items[i]->context);
    while (library->modules.count > 0)
        module_free(library->modules.items[0]);
    CG_VECTOR_EACH (kernel, &library->kernels)
        handle_free(*kernel);
    cg_vector_free(&library->kernels);
    cg_vector_free(&library->modules);
    program_free(library->program);
    handle_free(library);
    return CUDA_SUCCESS;
}

static CUresult library_module(CUmodule *module, CUlibrary library, CUcontext context)
{
    TRY(handle_require(HANDLE_LIBRARY, library));
    CG_VECTOR_EACH (item, &library->modules) {
        *module = *item;
        if ((*item)->context == context)
            return CUDA_SUCCESS;
    }
    TRY(module_new(module, library->program, context));
    (*module)->library = library;
    MUST(cg_vector_push(&library->modules, *module));
    return CUDA_SUCCESS;
}

API(cuLibraryGetModule, , 12000, NEEDS_CONTEXT, (CUmodule *)module, (CUlibrary)library)
{
    return library_module(module, library, current_context());
}

API(cuLibraryGetGlobal, , 12000, NEEDS_CONTEXT, (CUdeviceptr *)address, (size_t *)size, (CUlibrary)library,
    (const char *)name)
{
    CUmodule module = NULL;
    TRY(on_cuLibraryGetModule_12000(&module, library));
    return on_cuModuleGetGlobal_3020(address, size, module, name);
}

API(cuLibraryGetKernel, , 12000, NEEDS_INIT, (CUkernel *)kernel, (CUlibrary)library, (const char *)name)
{
    TRY(handle_require(HANDLE_LIBRARY, library));
    const struct symbol *symbol = program_find(library->program, name);
    CG_VECTOR_EACH (item, &library->kernels) {
        if ((*item)->code->symbol == symbol) {
            *kernel = *item;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

API(cuLibraryGetKernelCount, , 12040, NEEDS_INIT, (unsigned *)count, (CUlibrary)library)
{
    TRY(handle_require(HANDLE_LIBRARY, library));
    *count = (unsigned)library->kernels.count;
    return CUDA_SUCCESS;
}

API(cuLibraryEnumerateKernels, , 12040, NEEDS_INIT, (CUkernel *)kernels, (unsigned)count, (CUlibrary)library)
{
    TRY(handle_require(HANDLE_LIBRARY, library));
    for (size_t i = 0; i < cg_min(count, library->kernels.count); i++)
        kernels[i] = library->kernels.items[i];
    return CUDA_SUCCESS;
}

CUresult function_resolve(CUfunction *function, CUcontext context)
{
    CUkernel kernel = (CUkernel)*function;
    if (handle_check(HANDLE_KERNEL, kernel) == CUDA_SUCCESS) {
        CUmodule module = NULL;
        TRY(library_module(&module, kernel->library, context));
        *function = function_for(module, kernel->code);
    }
    TRY(handle_check(HANDLE_FUNCTION, *function));
    return (*function)->module->context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

API(cuKernelGetFunction, , 12000, NEEDS_CONTEXT, (CUfunction *)function, (CUkernel)kernel)
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    *function = (CUfunction)kernel;
    return function_resolve(function, current_context());
}

#define QUERY_API(name, version, kind, Handle, Pointer, member)       \
    API(name, , version, NEEDS_INIT, (Pointer)answer, (Handle)handle) \
    {                                                                 \
        TRY(handle_check(kind, handle));                              \
        *answer = handle->member;                                     \
        return CUDA_SUCCESS;                                          \
    }

QUERY_API(cuFuncGetModule, 11000, HANDLE_FUNCTION, CUfunction, CUmodule *, module)
QUERY_API(cuFuncGetName, 12030, HANDLE_FUNCTION, CUfunction, const char **, code->symbol->name)
QUERY_API(cuKernelGetLibrary, 12050, HANDLE_KERNEL, CUkernel, CUlibrary *, library)
QUERY_API(cuKernelGetName, 12030, HANDLE_KERNEL, CUkernel, const char **, code->symbol->name)

static CUresult describe_parameter(const struct function *code, size_t index, size_t *offset, size_t *size)
{
    if (index >= code->parameters.count)
        return CUDA_ERROR_INVALID_VALUE;
    GIVE(offset, code->parameters.items[index]->place);
    GIVE(size, code->parameters.items[index]->size);
    return CUDA_SUCCESS;
}

API(cuFuncGetParamInfo, , 12040, NEEDS_INIT, (CUfunction)function, (size_t)index, (size_t *)offset, (size_t *)size)
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    return describe_parameter(function->code, index, offset, size);
}

API(cuKernelGetParamInfo, , 12040, NEEDS_INIT, (CUkernel)kernel, (size_t)index, (size_t *)offset, (size_t *)size)
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    return describe_parameter(kernel->code, index, offset, size);
}

int function_attribute(CUfunction function, CUfunction_attribute attribute)
{
    const struct function *code = function->code;
    const struct program *program = function->module->instance.program;
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return code->most_threads ? (int)code->most_threads : MAX_THREADS_PER_BLOCK;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
        return (int)(code->routine ? code->routine->shared_size : static_shared_size(program, code));
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return function->dynamic_shared_limit >= 0
                   ? function->dynamic_shared_limit
                   : DEFAULT_SHARED_LIMIT - function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
        return (int)program->constant_size;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        return (int)code->frame_size;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        if (code->routine)
            return (int)code->routine->registers;
        return (int)cg_min(USUAL_REGISTERS, code->most_registers ? code->most_registers : USUAL_REGISTERS);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return COMPUTE_MAJOR * 10;
    default:
        return 0;
    }
}

API(cuFuncGetAttribute, , 2020, NEEDS_INIT, (int *)value, (CUfunction_attribute)attribute, (CUfunction)function)
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    *value = function_attribute(function, attribute);
    return CUDA_SUCCESS;
}

static CUresult set_attribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_SUCCESS;
    if (value < 0 || value > LARGEST_SHARED_LIMIT - function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES))
        return CUDA_ERROR_INVALID_VALUE;
    function->dynamic_shared_limit = value;
    return CUDA_SUCCESS;
}

API(cuFuncSetAttribute, , 9000, NEEDS_INIT, (CUfunction)function, (CUfunction_attribute)attribute, (int)value)
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    return set_attribute(function, attribute, value);
}

/* It holds only for the current context. */
API(cuKernelSetAttribute, , 12000, NEEDS_CONTEXT, (CUfunction_attribute)attribute, (int)value, (CUkernel)kernel,
    (CUdevice)device)
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    TRY(device_check(device));
    CUfunction function = (CUfunction)kernel;
    TRY(function_resolve(&function, current_context()));
    return set_attribute(function, attribute, value);
}

API(cuKernelGetAttribute, , 12000, NEEDS_INIT, (int *)value, (CUfunction_attribute)attribute, (CUkernel)kernel,
    (CUdevice)device)
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    struct CUmod_st module = {.instance.program = kernel->library->program};
    *value = function_attribute(&(struct CUfunc_st){&module, kernel->code, -1}, attribute);
    return device_check(device);
}
