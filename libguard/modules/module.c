#include "libguard/modules/module.h"

#include "libguard/modules/environment.h"

#include <string.h>

struct cg_module *cg_module_new(const char *file, bool is_library)
{
    struct cg_module *module = calloc(1, sizeof *module);
    if (module)
        *module = (struct cg_module){.is_library = is_library, .file = file ? strdup(file) : NULL};
    return module;
}

void cg_module_retire(struct cg_module *module)
{
    module->handle = NULL;
    cg_map_free(&module->functions);
    cg_map_free(&module->twins);
    cg_map_free(&module->parameter_counts);
    cg_vector_free(&module->handles);
    cg_text_free(&module->cubin);
    CG_VECTOR_EACH (proxy, &module->proxies)
        free(*proxy);
    cg_vector_free(&module->proxies);
    if (module->never_freed)
        return;
    cg_units_free(&module->units);
    free(module->file);
    free(module);
}

/* A kernel is in several units if it is a template, or was built for several GPUs. If any copy has no checks, the
 * kernel counts as unchecked. Its twin is used only if every copy's expects the same. */
static bool index_kernel(struct cg_module *module, struct cg_function *kernel)
{
    uint64_t hash = cg_name_hash(kernel->name);
    struct cg_function *earlier = cg_map_get(&module->functions, hash);
    if (earlier && earlier->twin && (!kernel->twin || memcmp(earlier->twin, kernel->twin, sizeof *kernel->twin) != 0))
        cg_function_drop_twin(earlier);
    char *twin_name = kernel->has_twin ? cg_twin_name(kernel->name) : NULL;
    bool is_indexed = !kernel->has_twin || (twin_name && cg_map_put(&module->twins, cg_name_hash(twin_name), kernel));
    free(twin_name);
    return is_indexed && ((earlier && !kernel->excluded) || cg_map_put(&module->functions, hash, kernel));
}

static bool index_functions(struct cg_module *module)
{
    if (module->functions.count)
        return true;
    CG_VECTOR_EACH (unit, &module->units) {
        for (size_t i = 0; i < unit->function_count; i++) {
            if (unit->functions[i].is_kernel && !index_kernel(module, &unit->functions[i])) {
                cg_map_free(&module->functions);
                return false;
            }
        }
    }
    return true;
}

const struct cg_function *cg_module_function(struct cg_module *module, const char *name)
{
    if (!index_functions(module))
        return NULL;
    const struct cg_function *function = cg_map_get(&module->functions, cg_name_hash(name));
    return function ? function : cg_map_get(&module->twins, cg_name_hash(name));
}

bool cg_module_has_twins(struct cg_module *module)
{
    return index_functions(module) && module->twins.count;
}

/* We don't know which of them a kernel calls, so this sums up them all. */
static struct cg_function device_functions_of(const struct cg_module *module)
{
    struct cg_function all = {0};
    CG_VECTOR_EACH (unit, &module->units) {
        for (const struct cg_function *one = unit->functions; one < unit->functions + unit->function_count; one++) {
            all.has_trap |= !one->is_kernel && one->has_trap;
            all.checked_accesses += one->is_kernel ? 0 : one->checked_accesses;
            all.unchecked_accesses += one->is_kernel ? 0 : one->unchecked_accesses;
        }
    }
    return all;
}

static void set_check_status(struct cg_kernel *kernel, struct cg_module *module, bool wanted)
{
    const struct cg_function *function = cg_map_get(&module->functions, cg_name_hash(kernel->mangled));
    enum cg_skip_reason reason = cg_kernel_skip_reason(module->skip_reason, function, wanted);
    if (reason == CG_SKIP_NO_CODE)
        reason = CG_SKIP_NO_PTX; /* the driver found code where we found none */
    kernel->library = module->file;
    kernel->module = module->skip_reason ? NULL : module;
    kernel->stack_growth = kernel->module ? module->stack_growth : 0;
    kernel->checked = !reason;
    kernel->excluded = reason == CG_SKIP_EXCLUDED;
    kernel->reason = cg_skip_name(reason);
    kernel->advice = cg_skip_advice(reason);
    if (!function || !kernel->checked)
        return;
    /* An old driver doesn't describe parameters, and any may fail part of the way. */
    if (function->twin && function->twin->own_parameters == kernel->parameter_count)
        kernel->twin = function->twin;
    kernel->checks_values = function->checks_values;
    bool is_first = module->kernels.count == 1;
    struct cg_function called = function->has_call || is_first ? device_functions_of(module) : (struct cg_function){0};
    kernel->may_trap = function->has_trap || (function->has_call && called.has_trap);
    kernel->has_unchecked_access = function->unchecked_accesses || (function->has_call && called.unchecked_accesses);
    kernel->twin_uses_table =
        kernel->twin && (kernel->twin->lookup_count || (function->has_call && called.checked_accesses));
    /* Those of device functions are counted once, with the first kernel that is launched. */
    kernel->unchecked_instructions = function->unchecked_accesses + (is_first ? called.unchecked_accesses : 0);
}

bool cg_module_lacks_kernel(struct cg_module *module, const char *name)
{
    const struct cg_function *function = cg_module_function(module, name);
    bool is_twin = function && strcmp(function->name, name) != 0;
    return !is_twin && !cg_map_get(&module->kernels, cg_name_hash(name));
}

struct cg_kernel *cg_module_kernel(struct cg_module *module, const char *name, bool wanted, cg_parameters *parameters)
{
    if (!index_functions(module))
        return NULL;
    const struct cg_function *of_twin = cg_map_get(&module->twins, cg_name_hash(name));
    struct cg_kernel *kernel = cg_map_get(&module->kernels, cg_name_hash(of_twin ? of_twin->name : name));
    if (kernel || of_twin)
        return kernel;
    size_t name_size = strlen(name) + 1;
    kernel = calloc(1, sizeof *kernel + name_size);
    if (!kernel || !cg_map_put(&module->kernels, cg_name_hash(name), kernel)) {
        free(kernel);
        return NULL;
    }
    kernel->mangled = memcpy(kernel + 1, name, name_size);
    kernel->parameters = parameters->items;
    kernel->parameter_count = parameters->count;
    *parameters = (cg_parameters){0};
    set_check_status(kernel, module, wanted);
    return kernel;
}

size_t cg_module_unit_count(const struct cg_module *module)
{
    return module->units.count;
}

const struct cg_unit *cg_module_unit(const struct cg_module *module, size_t index)
{
    return &module->units.items[index];
}

const void *cg_module_handle(const struct cg_module *module)
{
    cg_modules_lock();
    const void *handle = (module->original ? module->original : module)->handle;
    cg_modules_unlock();
    return handle;
}

CUresult cg_module_variable(const struct cg_module *module, const char *name, CUdeviceptr *address, size_t *size)
{
    if (module->original && strcmp(name, module->units.items[0].state_name) != 0)
        module = module->original;
    cg_modules_lock();
    void *handle = module->handle;
    cg_modules_unlock();
    if (!handle || !name[0])
        return CUDA_ERROR_NOT_FOUND;
    return module->is_library ? cg_modules_driver->cuLibraryGetGlobal(address, size, handle, name)
                              : cg_modules_driver->cuModuleGetGlobal(address, size, handle, name);
}
