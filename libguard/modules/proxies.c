#include "libguard/modules/proxies.h"

#include "libguard/modules/environment.h"
#include "libguard/modules/handles.h"
#include "libguard/modules/machine_code.h"
#include "libguard/modules/module.h"
#include "libguard/modules/parameters.h"
#include "libguard/modules/twins.h"
#include "libguard/report/report.h"
#include "libguard/sass/extract.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

/* Those that a program can set. The last five, which are about clusters, are numbers because older headers lack them.
 */
static const CUfunction_attribute settings[CG_PROXY_SETTINGS] = {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                                 CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                                                 14,
                                                                 11,
                                                                 12,
                                                                 13,
                                                                 15};

static _Atomic bool are_expected;

void cg_proxies_expect(void)
{
    are_expected = true;
}

bool cg_proxies_are_expected(void)
{
    return are_expected;
}

static uint64_t find_variable(void *module, const char *name)
{
    CUdeviceptr address;
    return cg_module_variable(module, name, &address, NULL) == CUDA_SUCCESS ? address : 0;
}

static enum cg_skip_reason build_proxy(struct cg_build *build, struct cg_module *original, const char *name)
{
    struct cg_text alone = {0};
    enum cg_skip_reason reason = cg_sass_extract(cg_bytes_of_text(&original->cubin), name, &alone);
    if (!reason)
        reason = cg_build_with_checks(build, &(struct cg_recipe){.machine_code = cg_bytes_of_text(&alone)}, 0, NULL);
    cg_text_free(&alone);
    return reason ? reason : cg_sass_bind_variables(&build->cubin, find_variable, original);
}

static enum cg_skip_reason load_proxy(struct cg_proxy *proxy, struct cg_build *build, struct cg_module *original,
                                      const char *name)
{
    const struct cg_driver *driver = cg_modules_driver;
    struct cg_module *module = cg_module_new(original->file, false);
    CUmodule handle = NULL;
    CUfunction function;
    if (module && driver->cuModuleLoadDataEx(&handle, build->cubin.data, 0, NULL, NULL) == CUDA_SUCCESS &&
        driver->cuModuleGetFunction(&function, handle, name) == CUDA_SUCCESS) {
        module->original = original;
        cg_parameters_count_in_cubin(&module->parameter_counts, cg_bytes_of_text(&build->cubin));
        module->stands_for = proxy->own;
        module->stack_growth = build->stack_growth;
        module->units = build->units;
        build->units = (cg_units){0};
        if (cg_handles_add_module(module, handle)) {
            cg_handles_add_function(function, handle, name);
            cg_twin_load(function);
            for (size_t i = 0; i < CG_COUNT(settings); i++)
                driver->cuFuncGetAttribute(&proxy->settings[i], settings[i], function);
            proxy->module = handle;
            proxy->function = function;
            return CG_SKIP_NONE;
        }
    }
    if (handle)
        driver->cuModuleUnload(handle);
    if (module)
        cg_module_retire(module);
    return CG_SKIP_NOT_LOADED;
}

static void make_proxy(struct cg_proxy *proxy, struct cg_module *original, const char *name)
{
    if (!cg_kernel_is_wanted(cg_modules_options, name))
        return;
    struct cg_build build = {0};
    cg_timeline_push("prepare kernel");
    enum cg_skip_reason reason = build_proxy(&build, original, name);
    if (!reason)
        reason = load_proxy(proxy, &build, original, name);
    cg_timeline_pop();
    if (reason)
        cg_notice(2, "%s gets no proxy (%s).", name, cg_skip_name(reason));
    cg_build_free(&build);
}

/* Hold the modules' lock. */
static struct cg_proxy *find_proxy(const struct cg_module *module, const struct cg_proxy *wanted)
{
    CG_VECTOR_EACH (proxy, &module->proxies)
        if ((*proxy)->own == wanted->own && (*proxy)->context == wanted->context)
            return *proxy;
    return NULL;
}

static void unload(const struct cg_proxy *proxy)
{
    const struct cg_driver *driver = cg_modules_driver;
    if (!proxy->module || driver->cuCtxPushCurrent(proxy->context) != CUDA_SUCCESS)
        return;
    uint64_t load_number = cg_handles_load_number(proxy->module);
    if (driver->cuModuleUnload(proxy->module) == CUDA_SUCCESS)
        cg_handles_forget_module(proxy->module, load_number);
    driver->cuCtxPopCurrent(&(CUcontext){NULL});
}

/* Leaves the proxy in the handle's entry. The context is current. */
static void find_or_make(CUfunction function, CUcontext context)
{
    struct cg_proxy made = {.context = context, .own = function};
    cg_modules_lock();
    struct cg_handle_view view = cg_handles_view(function);
    struct cg_module *module = view.module;
    char *name = strdup(view.name);
    module->never_freed = true;
    cg_modules_unlock();
    if (name &&
        (view.context || cg_modules_driver->cuKernelGetFunction(&made.own, (CUkernel)function) == CUDA_SUCCESS)) {
        cg_modules_lock();
        bool is_known = find_proxy(module, &made);
        cg_modules_unlock();
        if (!is_known)
            make_proxy(&made, module, name);

        /* Another thread may have made one meanwhile. */
        cg_modules_lock();
        struct cg_proxy *kept = find_proxy(module, &made);
        if (!kept && cg_vector_reserve(&module->proxies, 1) && (kept = malloc(sizeof *kept))) {
            *kept = made;
            module->proxies.items[module->proxies.count++] = kept;
            made.module = NULL;
        }
        view = cg_handles_view(function);
        if (view.module == module)
            *view.proxy = kept;
        cg_modules_unlock();
        unload(&made);
    }
    free(name);
}

static void prepare(CUfunction function, CUcontext context)
{
    const struct cg_driver *driver = cg_modules_driver;
    int errno_before = errno, cancel_state;
    if (driver->cuCtxPushCurrent(context) != CUDA_SUCCESS)
        return;
    /* As when a module is loaded, our helper thread uses this stack, and a stream may be capturing. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool is_relaxed = driver->cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;
    find_or_make(function, context);
    if (is_relaxed)
        driver->cuThreadExchangeStreamCaptureMode(&mode);
    pthread_setcancelstate(cancel_state, NULL);
    driver->cuCtxPopCurrent(&(CUcontext){NULL});
    errno = errno_before;
}

/* False if the proxy refuses one. */
static bool take_over_settings(struct cg_proxy *proxy)
{
    const struct cg_driver *driver = cg_modules_driver;
    for (size_t i = 0; i < CG_COUNT(settings); i++) {
        int value;
        if (driver->cuFuncGetAttribute(&value, settings[i], proxy->own) != CUDA_SUCCESS || value == proxy->settings[i])
            continue;
        CUfunction twin = cg_twin_of(proxy->function);
        if (driver->cuFuncSetAttribute(proxy->function, settings[i], value) != CUDA_SUCCESS ||
            (twin && driver->cuFuncSetAttribute(twin, settings[i], value) != CUDA_SUCCESS))
            return false;
        proxy->settings[i] = value;
    }
    return true;
}

/* What the handle's entry has, copied under the lock. */
struct snapshot {
    bool has_proxies;
    CUcontext context;
    uint64_t settings_version;
    struct cg_proxy proxy;
};

static struct snapshot look(CUfunction function)
{
    cg_modules_lock();
    struct cg_handle_view view = cg_handles_view(function);
    struct snapshot seen = {view.module->cubin.length, view.context, view.module->settings_version,
                            view.proxy && *view.proxy ? **view.proxy : (struct cg_proxy){0}};
    cg_modules_unlock();
    return seen;
}

CUfunction cg_proxy_of(CUfunction function, CUcontext context)
{
    if (!are_expected)
        return function;
    cg_handles_identify(function);
    struct snapshot seen = look(function);
    if (!seen.has_proxies)
        return function;
    if (seen.context)
        context = seen.context;
    else if (!context)
        context = cg_modules_current_context();
    if (context && seen.proxy.context != context) {
        prepare(function, context);
        seen = look(function);
    }
    if (!seen.proxy.function || seen.proxy.context != context)
        return function;
    if (seen.proxy.settings_version == seen.settings_version)
        return seen.proxy.function;

    if (!take_over_settings(&seen.proxy))
        return function;
    seen.proxy.settings_version = seen.settings_version;
    cg_modules_lock();
    struct cg_proxy *kept = find_proxy(cg_handles_view(function).module, &seen.proxy);
    if (kept)
        *kept = seen.proxy;
    cg_modules_unlock();
    return seen.proxy.function;
}

CUfunction cg_without_proxy(CUfunction function)
{
    cg_modules_lock();
    CUfunction own = cg_handles_view(function).module->stands_for;
    cg_modules_unlock();
    return own ? own : function;
}

void cg_proxies_note_setting(CUfunction function)
{
    cg_modules_lock();
    struct cg_module *module = cg_handles_view(function).module;
    module->settings_version++;
    cg_handles_era += module->cubin.length != 0;
    cg_modules_unlock();
}

void cg_proxies_unload(const void *handle)
{
    for (size_t i = 0; are_expected; i++) {
        cg_modules_lock();
        const struct cg_module *module = cg_handles_view(handle).module;
        bool is_left = module->handle == handle && i < module->proxies.count;
        struct cg_proxy proxy = is_left ? *module->proxies.items[i] : (struct cg_proxy){0};
        if (is_left)
            *module->proxies.items[i] = (struct cg_proxy){0};
        cg_handles_era += is_left;
        cg_modules_unlock();
        if (!is_left)
            return;
        unload(&proxy);
    }
}
