#include "libguard/modules/handles.h"

#include "libguard/modules/environment.h"
#include "libguard/modules/module.h"
#include "libguard/modules/parameters.h"
#include "libguard/modules/stack_limit.h"

#include <string.h>

#define UNKNOWN_NAME "(unnamed)"

enum kind { LIBRARY, MODULE, KERNEL, FUNCTION };

struct handle {
    enum kind kind;
    struct cg_module *module;
    CUcontext context;        /* the context whose end invalidates the handle, or NULL */
    struct cg_kernel *kernel; /* NULL until cg_kernel_of is asked for it */
    CUfunction counterpart;   /* the handle of its twin or, in a twin's, of the program's kernel; NULL until known */
    struct cg_proxy *proxy;   /* the one that it last needed, or NULL */
    char name[];
};

/* Under the modules' lock. */
static struct cg_map handles;
uint64_t cg_handles_era;
static uint64_t loads;
static struct cg_module unknown_module = {.skip_reason = CG_SKIP_UNSEEN, .never_freed = true};

static _Atomic uint64_t kernels_seen;

static struct handle *find(const void *value)
{
    return value ? cg_map_get(&handles, (uintptr_t)value) : NULL;
}

static struct cg_module *module_of(const void *value)
{
    const struct handle *handle = find(value);
    return handle ? handle->module : &unknown_module;
}

static void remove_handle(uintptr_t value)
{
    struct handle *handle = cg_map_remove(&handles, value);
    cg_handles_era += handle != NULL;
    free(handle);
}

static bool add_handle(const void *value, enum kind kind, struct cg_module *module, CUcontext context, const char *name)
{
    struct handle *old = find(value);
    bool listed = old && old->module == module;
    if (!value || (listed && old->kind == kind && strcmp(old->name, name) == 0))
        return value;
    size_t name_size = strlen(name) + 1;
    struct handle *handle = malloc(sizeof *handle + name_size);
    if (handle) {
        *handle = (struct handle){.kind = kind, .module = module, .context = context};
        memcpy(handle->name, name, name_size);
    }
    remove_handle((uintptr_t)value);
    if (handle && (listed || module == &unknown_module || cg_vector_push(&module->handles, (uintptr_t)value)) &&
        cg_map_put(&handles, (uintptr_t)value, handle))
        return true;
    free(handle);
    return false;
}

static void retire(struct cg_module *module)
{
    CG_VECTOR_EACH (value, &module->handles)
        if (module_of((const void *)*value) == module)
            remove_handle(*value);
    cg_module_retire(module);
}

static void retire_if_loaded_as(const void *value)
{
    struct cg_module *module = module_of(value);
    if (value && module->handle == value)
        retire(module);
}

bool cg_handles_add_module(struct cg_module *module, void *handle)
{
    CUcontext context = module->is_library ? NULL : cg_modules_current_context();
    module->handle = handle;
    cg_modules_lock();
    module->load_number = ++loads;
    retire_if_loaded_as(handle);
    bool added = add_handle(handle, module->is_library ? LIBRARY : MODULE, module, context, "");
    cg_modules_unlock();
    return added;
}

uint64_t cg_handles_load_number(const void *handle)
{
    cg_modules_lock();
    uint64_t number = module_of(handle)->load_number;
    cg_modules_unlock();
    return number;
}

void cg_handles_forget_module(const void *handle, uint64_t load_number)
{
    cg_modules_lock();
    if (module_of(handle)->load_number == load_number)
        retire_if_loaded_as(handle);
    cg_modules_unlock();
}

/* Drops from a library's list the handles that no longer lead to it, or the list would grow with each context. */
static void prune(struct cg_module *module, CUcontext ended)
{
    CG_VECTOR_EACH (proxy, &module->proxies)
        if ((*proxy)->context == ended)
            **proxy = (struct cg_proxy){0};
    size_t kept = 0;
    CG_VECTOR_EACH (value, &module->handles)
        if (module_of((const void *)*value) == module)
            module->handles.items[kept++] = *value;
    module->handles.count = kept;
}

void cg_modules_forget_context(CUcontext context)
{
    cg_stack_limit_forget(context);
    CG_VECTOR(uintptr_t) gone = {0};
    cg_modules_lock();
    cg_handles_era++;
    size_t cursor = 0;
    for (const struct cg_map_entry *entry; (entry = cg_map_next(&handles, &cursor));)
        if (((const struct handle *)entry->value)->context == context && context && !cg_vector_push(&gone, entry->key))
            break; /* out of memory: the rest are replaced when the driver reuses their values */
    CG_VECTOR_EACH (value, &gone) {
        retire_if_loaded_as((const void *)*value);
        remove_handle(*value);
    }
    cursor = 0;
    for (const struct cg_map_entry *entry; context && (entry = cg_map_next(&handles, &cursor));)
        if (((const struct handle *)entry->value)->kind == LIBRARY)
            prune(((const struct handle *)entry->value)->module, context);
    cg_modules_unlock();
    cg_vector_free(&gone);
}

void cg_handles_add_module_of_library(CUmodule module, CUlibrary library)
{
    CUcontext context = cg_modules_current_context();
    cg_modules_lock();
    add_handle(module, MODULE, module_of(library), context, "");
    cg_modules_unlock();
}

void cg_handles_add_function(CUfunction function, CUmodule module, const char *name)
{
    cg_modules_lock();
    const struct handle *owner = find(module);
    if (owner)
        add_handle(function, FUNCTION, owner->module, owner->context, name);
    else
        remove_handle((uintptr_t)function); /* cg_kernel_of may yet find its library */
    cg_modules_unlock();
}

void cg_handles_add_kernel(CUkernel kernel, CUlibrary library, const char *name)
{
    cg_modules_lock();
    add_handle(kernel, KERNEL, module_of(library), NULL, name);
    cg_modules_unlock();
}

void cg_handles_add_kernels(const CUkernel *kernels, unsigned room, CUlibrary library)
{
    unsigned count;
    if (cg_modules_driver->cuLibraryGetKernelCount(&count, library) != CUDA_SUCCESS)
        return;
    for (unsigned i = 0; i < count && i < room; i++) {
        const char *name;
        if (cg_modules_driver->cuKernelGetName(&name, kernels[i]) == CUDA_SUCCESS)
            cg_handles_add_kernel(kernels[i], library, name);
    }
}

void cg_handles_add_function_of_kernel(CUfunction function, CUkernel kernel)
{
    CUcontext context = cg_modules_current_context();
    cg_modules_lock();
    const struct handle *of_kernel = find(kernel);
    if (of_kernel && (void *)function != (void *)kernel)
        add_handle(function, FUNCTION, of_kernel->module, context, of_kernel->name);
    cg_modules_unlock();
}

/* A graph gives back a CUfunction for a kernel that was launched as a CUkernel. */
static CUkernel kernel_of_function(CUfunction function, const char *name)
{
    CG_VECTOR(CUkernel) same_name = {0};
    cg_modules_lock();
    size_t cursor = 0;
    for (const struct cg_map_entry *entry; (entry = cg_map_next(&handles, &cursor));) {
        const struct handle *handle = entry->value;
        if (handle->kind == KERNEL && strcmp(handle->name, name) == 0 &&
            !cg_vector_push(&same_name, (CUkernel)entry->key))
            break;
    }
    cg_modules_unlock();

    /* cuKernelGetFunction may load a kernel that the program never uses, so it is called only if names clash. */
    CUkernel found = same_name.count == 1 ? same_name.items[0] : NULL;
    for (size_t i = 0; i < same_name.count && !found; i++) {
        CUfunction candidate;
        if (cg_modules_driver->cuKernelGetFunction(&candidate, same_name.items[i]) == CUDA_SUCCESS &&
            candidate == function)
            found = same_name.items[i];
    }
    cg_vector_free(&same_name);
    return found;
}

static bool is_known(const void *value)
{
    cg_modules_lock();
    bool known = find(value);
    cg_modules_unlock();
    return known;
}

static void ask_driver_about(CUfunction function)
{
    const struct cg_driver *driver = cg_modules_driver;
    const char *name = UNKNOWN_NAME;
    CUmodule module = NULL;
    if (driver->cuFuncGetModule(&module, function) != CUDA_SUCCESS) {
        CUlibrary library = NULL;
        CUresult result = driver->cuKernelGetName(&name, (CUkernel)function);
        if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_SUPPORTED)
            return;
        driver->cuKernelGetLibrary(&library, (CUkernel)function);
        cg_handles_add_kernel((CUkernel)function, library, name);
        return;
    }
    driver->cuFuncGetName(&name, function);
    const void *owner = is_known(module) ? (const void *)module : kernel_of_function(function, name);
    CUcontext context = cg_modules_current_context();
    cg_modules_lock();
    add_handle(function, FUNCTION, module_of(owner), context, name);
    cg_modules_unlock();
}

void cg_handles_identify(CUfunction function)
{
    if (function && !is_known(function))
        ask_driver_about(function);
}

static struct cg_kernel *resolve_kernel(CUfunction function)
{
    cg_handles_identify(function);

    cg_modules_lock();
    struct handle *handle = find(function);
    enum kind kind = handle ? handle->kind : LIBRARY;
    char *name = kind == KERNEL || kind == FUNCTION ? strdup(handle->name) : NULL;
    /* Another handle of the same kernel, as in another context, has had its parameters read already. */
    size_t count = name && cg_module_lacks_kernel(handle->module, name) ? cg_parameters_count(handle->module, name) : 0;
    cg_modules_unlock();
    if (!name)
        return NULL;
    cg_parameters parameters = cg_parameters_read(function, kind == KERNEL, count);
    bool wanted = cg_kernel_is_wanted(cg_modules_options, name);

    struct cg_kernel *kernel = NULL;
    cg_modules_lock();
    if ((handle = find(function))) {
        handle->module->never_freed = true;
        kernel = handle->kernel = cg_module_kernel(handle->module, name, wanted, &parameters);
    }
    cg_modules_unlock();
    kernels_seen++;
    cg_vector_free(&parameters);
    free(name);
    return kernel;
}

struct cg_kernel *cg_kernel_of(CUfunction function)
{
    cg_modules_lock();
    const struct handle *handle = find(function);
    struct cg_kernel *kernel = handle ? handle->kernel : NULL;
    cg_modules_unlock();
    return kernel || !function ? kernel : resolve_kernel(function);
}

struct cg_handle_view cg_handles_view(const void *value)
{
    struct handle *handle = find(value);
    if (!handle)
        return (struct cg_handle_view){&unknown_module, "", NULL, NULL};
    return (struct cg_handle_view){handle->module, handle->name, handle->context, &handle->proxy};
}

struct cg_pairing cg_handles_pairing(CUfunction function)
{
    struct cg_pairing pairing = {0};
    cg_modules_lock();
    const struct handle *handle = find(function);
    if (handle && handle->counterpart) {
        pairing.counterpart = handle->counterpart;
    } else if (handle && (handle->kind == KERNEL || handle->kind == FUNCTION)) {
        const struct cg_function *kernel = cg_module_function(handle->module, handle->name);
        if (kernel && kernel->twin)
            pairing.name = strcmp(kernel->name, handle->name) == 0 ? cg_twin_name(kernel->name) : strdup(kernel->name);
        pairing.library = handle->kind == KERNEL ? handle->module->handle : NULL;
    }
    cg_modules_unlock();
    return pairing;
}

void cg_handles_pair(CUfunction function, CUfunction counterpart, const char *name)
{
    cg_modules_lock();
    struct handle *handle = find(function);
    if (handle && add_handle(counterpart, handle->kind, handle->module, handle->context, name))
        handle->counterpart = counterpart;
    cg_modules_unlock();
}

static bool is_twin_in(struct cg_module *module, const char *name)
{
    const struct cg_function *kernel = cg_module_function(module, name);
    return kernel && strcmp(kernel->name, name) != 0;
}

bool cg_handles_name_is_twin(const void *module, const char *name)
{
    cg_modules_lock();
    bool is_twin = is_twin_in(module_of(module), name);
    cg_modules_unlock();
    return is_twin;
}

bool cg_handles_is_twin(CUfunction function)
{
    cg_modules_lock();
    const struct handle *handle = find(function);
    bool is_twin = handle && is_twin_in(handle->module, handle->name);
    cg_modules_unlock();
    return is_twin;
}

bool cg_handles_has_twins(const void *handle)
{
    cg_modules_lock();
    bool has_twins = cg_module_has_twins(module_of(handle));
    cg_modules_unlock();
    return has_twins;
}

uint64_t cg_kernels_seen(void)
{
    return kernels_seen;
}
