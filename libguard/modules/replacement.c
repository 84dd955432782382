#include "libguard/modules/replacement.h"

#include "libguard/modules/environment.h"
#include "libguard/modules/handles.h"
#include "libguard/modules/machine_code.h"
#include "libguard/modules/parameters.h"
#include "libguard/modules/slow_notice.h"
#include "libguard/modules/stored_build.h"
#include "libguard/report/report.h"
#include "libguard/sass/extract.h"

#include <stdatomic.h>
#include <string.h>

#define MAX_GPU_KINDS 8 /* in one machine */
#define LARGE_LIBRARY (64 << 20)
#define MAX_LOADS_WITHOUT_LAUNCH 16
#define LARGE_CUBIN (256 << 10) /* patching this much takes about as long as the driver takes to load it */

struct plan {
    unsigned archs[MAX_GPU_KINDS];
    struct cg_recipe recipes[MAX_GPU_KINDS];
    struct cg_build builds[MAX_GPU_KINDS];
    size_t arch_count, count;
};

static enum cg_skip_reason add_device(struct plan *plan, CUdevice device)
{
    int major, minor;
    if (cg_modules_driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) ||
        cg_modules_driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
        return CG_SKIP_NOT_LOADED;
    unsigned arch = (unsigned)(major * 10 + minor);
    for (size_t i = 0; i < plan->arch_count; i++)
        if (plan->archs[i] == arch)
            return CG_SKIP_NONE;
    if (plan->arch_count == MAX_GPU_KINDS)
        return CG_SKIP_MIXED_GPUS;
    plan->archs[plan->arch_count++] = arch;
    return CG_SKIP_NONE;
}

static enum cg_skip_reason find_archs(struct plan *plan, bool of_every_device)
{
    CUdevice device = 0;
    int count = 1;
    if (of_every_device ? cg_modules_driver->cuDeviceGetCount(&count) : cg_modules_driver->cuCtxGetDevice(&device))
        return CG_SKIP_NOT_LOADED;
    enum cg_skip_reason reason = CG_SKIP_NONE;
    for (int i = 0; i < count && !reason; i++)
        reason = add_device(plan, device + i);
    return reason;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && strcmp(value, "1") == 0;
}

static bool has_target(const struct plan *plan, struct cg_target target)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->recipes[i].target.arch == target.arch && plan->recipes[i].target.variant == target.variant)
            return true;
    return false;
}

/* A GPU that the image has no code for is skipped. Either all the others get checks, or none does. */
static enum cg_skip_reason make_recipes(struct plan *plan, const struct cg_load_request *request)
{
    struct cg_gpu gpu = {.ignores_cubins = is_set("CUDA_FORCE_PTX_JIT") || is_set("CUDA_FORCE_JIT"),
                         .ignores_ptx = is_set("CUDA_DISABLE_PTX_JIT") || is_set("CUDA_DISABLE_JIT")};
    enum cg_skip_reason failure = CG_SKIP_NO_CODE;
    for (size_t i = 0; i < plan->arch_count; i++) {
        struct cg_recipe *recipe = &plan->recipes[plan->count];
        gpu.arch = plan->archs[i];
        enum cg_skip_reason reason = cg_recipe_make(recipe, request->image, &gpu);
        cg_parameters_count_in_cubin(request->parameter_counts, recipe->machine_code);
        reason = cg_recipe_choose_instrumenter(recipe, reason, cg_modules_options);
        if (reason && reason != CG_SKIP_NO_CODE)
            failure = reason;
        if (reason || has_target(plan, recipe->target)) {
            cg_recipe_free(recipe);
            continue;
        }
        for (size_t k = 0; k < recipe->inputs.count && !recipe->machine_code.data; k++)
            cg_jit_to_ptxas(request->jit, &recipe->inputs.items[k].options);
        plan->count++;
    }
    if (plan->count == 0)
        return failure;
    return failure == CG_SKIP_NO_CODE ? CG_SKIP_NONE : CG_SKIP_MIXED_GPUS;
}

/* Saves reading the PTX of a module that the user's filters leave nothing of. */
static bool is_filtered_out(const struct cg_recipe *recipe)
{
    if (!cg_modules_options->kernel_name && !cg_modules_options->kernel_name_exclude)
        return false;
    cg_cubin_names names = {0};
    bool wanted = !cg_cubin_read_names(recipe->machine_code, &names) || names.count == 0;
    for (size_t i = 0; i < names.count && !wanted; i++)
        wanted = names.items[i].kind == CG_NAME_KERNEL && cg_kernel_is_wanted(cg_modules_options, names.items[i].name);
    cg_vector_free(&names);
    return !wanted;
}

static bool loads_eagerly(void)
{
    CUmoduleLoadingMode mode;
    return cg_modules_driver->cuModuleGetLoadingMode(&mode) == CUDA_SUCCESS && mode == CU_MODULE_EAGER_LOADING;
}

/* A program that loads eagerly may count on no launch ever loading a kernel. */
static bool suits_proxies(const struct plan *plan)
{
    const struct cg_recipe *recipe = plan->recipes;
    return plan->count == 1 && !recipe->inputs.count && recipe->machine_code.size >= LARGE_CUBIN && !loads_eagerly() &&
           cg_sass_can_extract(recipe->machine_code);
}

/* A large library holds hours of work for ptxas, of which a program runs little. That is no trouble while modules are
 * loaded as they are needed, but it is when the runtime, or the library itself, loads them all at the start. */
static bool is_loading_in_bulk(const struct cg_load_request *request)
{
    static _Atomic uint64_t kernels_at_last_load, loads_without_launch;
    if (request->file_size < LARGE_LIBRARY || cg_modules_options->kernel_name)
        return false;
    if (loads_eagerly())
        return true;
    uint64_t kernels = cg_kernels_seen();
    if (atomic_exchange(&kernels_at_last_load, kernels) != kernels)
        loads_without_launch = 0;
    return ++loads_without_launch > MAX_LOADS_WITHOUT_LAUNCH;
}

static size_t ptx_size_of(const struct cg_recipe *recipe)
{
    size_t size = 0;
    for (size_t i = 0; i < recipe->inputs.count; i++)
        size += recipe->inputs.items[i].is_ptx ? recipe->inputs.items[i].bytes.size : 0;
    return size;
}

static enum cg_skip_reason fetch_or_make(struct cg_build *build, const struct cg_recipe *recipe, unsigned first_unit,
                                         const char *what, struct cg_text *log)
{
    struct cg_key key;
    if (!cg_build_key(recipe, first_unit, &key))
        return CG_SKIP_NO_MEMORY;
    enum cg_skip_reason reason;
    size_t log_start = log->length;
    bool cached = cg_build_fetch(key, build, &reason, log);
    if (!cached) {
        struct cg_slow_notice notice;
        cg_timeline_push("prepare module");
        cg_slow_notice_start(&notice, what, ptx_size_of(recipe));
        reason = cg_build_with_checks(build, recipe, first_unit, log);
        cg_slow_notice_stop(&notice);
        cg_timeline_pop();
        cg_build_store(key, build, reason, cg_text_string(log) + log_start);
    } else if (reason) {
        cg_notice(2, "%s could not be built in an earlier run, and the cache remembers that.", what);
    }
    if (reason)
        return reason;
    cg_notice(2, "%s has access checks for %s, %s: %zu sites in %zu units.", what, cg_target_name(recipe->target).text,
              cached ? "from the cache" : "newly built", cg_units_site_count(&build->units), build->units.count);
    return CG_SKIP_NONE;
}

static enum cg_skip_reason make_builds(struct plan *plan, const char *what, cg_units *units, struct cg_text *log)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct cg_build *build = &plan->builds[i];
        enum cg_skip_reason reason = fetch_or_make(build, &plan->recipes[i], (unsigned)units->count, what, log);
        if (reason)
            return reason;
        if (!cg_vector_reserve(units, build->units.count))
            return CG_SKIP_NO_MEMORY;
        CG_VECTOR_EACH (unit, &build->units)
            units->items[units->count++] = *unit;
        cg_vector_free(&build->units);
    }
    return CG_SKIP_NONE;
}

static void write_image(struct cg_text *image, struct plan *plan)
{
    if (plan->count == 1) {
        *image = plan->builds[0].cubin;
        plan->builds[0].cubin = (struct cg_text){0};
        return;
    }
    struct cg_fatbin_entry entries[MAX_GPU_KINDS];
    for (size_t i = 0; i < plan->count; i++)
        entries[i] = (struct cg_fatbin_entry){.kind = CG_ENTRY_CUBIN,
                                              .target = plan->recipes[i].target,
                                              .payload = cg_bytes_of_text(&plan->builds[i].cubin)};
    cg_fatbin_write(image, entries, plan->count);
}

static enum cg_skip_reason follow_plan(struct plan *plan, struct cg_replacement *replacement,
                                       const struct cg_load_request *request, struct cg_text *log)
{
    enum cg_skip_reason reason = find_archs(plan, request->for_every_device);
    if (reason || (reason = make_recipes(plan, request)))
        return reason;
    if (plan->count == 1 && is_filtered_out(&plan->recipes[0]))
        return CG_SKIP_EXCLUDED;
    if (suits_proxies(plan)) {
        cg_write_bytes(request->for_proxies, plan->recipes[0].machine_code);
        return request->for_proxies->failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NO_PROXY;
    }
    if (is_loading_in_bulk(request))
        return CG_SKIP_EAGER_LOADING;
    if ((reason = make_builds(plan, request->what, &replacement->units, log)))
        return reason;
    for (size_t i = 0; i < plan->count; i++) {
        replacement->driver_would_compile |= !plan->recipes[i].machine_code.data;
        replacement->stack_growth = (unsigned)cg_max(replacement->stack_growth, plan->builds[i].stack_growth);
    }
    write_image(&replacement->image, plan);
    return replacement->image.failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NONE;
}

enum cg_skip_reason cg_replacement_make(struct cg_replacement *replacement, const struct cg_load_request *request,
                                        struct cg_text *log)
{
    *replacement = (struct cg_replacement){0};
    struct plan plan = {0};
    enum cg_skip_reason reason = follow_plan(&plan, replacement, request, log);
    for (size_t i = 0; i < plan.count; i++) {
        cg_recipe_free(&plan.recipes[i]);
        cg_build_free(&plan.builds[i]);
    }
    if (reason)
        cg_replacement_free(replacement);
    return reason;
}

void cg_replacement_free(struct cg_replacement *replacement)
{
    cg_text_free(&replacement->image);
    cg_units_free(&replacement->units);
}
