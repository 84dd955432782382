#include "libguard/modules/machine_code.h"

#include "libguard/modules/assembler.h"
#include "libguard/modules/environment.h"
#include "libguard/modules/own_thread.h"
#include "libguard/sass/patch.h"

#include <string.h>

/* The device runtime and NVSHMEM are NVIDIA's libraries, which a program links into its own cubin. */
static bool has_vendor_code(const struct cg_cubin *cubin)
{
    return cg_cubin_defines(cubin, CG_DEVICE_RUNTIME_SYMBOL) || cg_cubin_defines(cubin, "nvshmemi_device_state_d");
}

/* NCCL has no PTX, so only here does it matter that a program has linked it statically. */
static bool is_nccl(struct cg_bytes bytes)
{
    static const char *const kernels[] = {"ncclDevKernel_", "ncclKernel_", "ncclSymDevKernel_", "ncclSymkDevKernel_"};
    struct cg_cubin cubin;
    struct cg_bytes names = cg_cubin_open(&cubin, bytes) ? cg_elf_find_section(&cubin.elf, ".strtab").bytes : bytes;
    for (size_t i = 0; names.size && i < CG_COUNT(kernels); i++)
        if (memmem(names.data, names.size, kernels[i], strlen(kernels[i])))
            return true;
    return false;
}

static bool may_patch(const struct cg_options *options, struct cg_bytes bytes)
{
    struct cg_cubin cubin;
    if (options->machine_code == CG_MACHINE_CODE_OFF || !cg_cubin_open(&cubin, bytes))
        return false;
    bool is_wanted =
        options->machine_code == CG_MACHINE_CODE_AUTO ? cg_sass_is_proven(cubin.arch) : cg_sass_knows(cubin.arch);
    return is_wanted && !has_vendor_code(&cubin);
}

enum cg_skip_reason cg_recipe_choose_instrumenter(struct cg_recipe *recipe, enum cg_skip_reason reason,
                                                  const struct cg_options *options)
{
    bool is_needed = cg_skip_is_for_ptx(reason) || (!reason && options->machine_code == CG_MACHINE_CODE_FORCE);
    if (is_needed && is_nccl(recipe->machine_code))
        return CG_SKIP_VENDOR_LIBRARY;
    if (!is_needed || !may_patch(options, recipe->machine_code))
        return reason;
    recipe->inputs.count = 0;
    return CG_SKIP_NONE;
}

struct job {
    struct cg_bytes cubin;
    unsigned first_unit;
    struct cg_build *build; /* its units are those that PTX gave, if any */
    struct cg_map covered;  /* the hashes of the names that those account for */
    enum cg_skip_reason reason;
};

static bool needs_patching(const struct cg_function *function)
{
    return function->excluded && function->skip_reason;
}

static bool wants_function(void *user, const char *name, bool is_kernel)
{
    const struct job *job = user;
    return !cg_map_get(&job->covered, cg_name_hash(name)) && !strstr(name, "__cudaguard") &&
           (!is_kernel || cg_kernel_is_wanted(cg_modules_options, name));
}

static bool list_covered(struct job *job)
{
    bool is_listed = true;
    CG_VECTOR_EACH (unit, &job->build->units) {
        for (struct cg_function *function = unit->functions; function < unit->functions + unit->function_count;
             function++) {
            char *twin = function->has_twin ? cg_twin_name(function->name) : NULL;
            is_listed &= needs_patching(function) || cg_map_put(&job->covered, cg_name_hash(function->name), job);
            is_listed &= !function->has_twin || (twin && cg_map_put(&job->covered, cg_name_hash(twin), job));
            free(twin);
        }
    }
    return is_listed;
}

/* Each kernel must be listed by just one unit: the patched one's if that has given it checks, or no other has it. */
static void share_kernels(struct job *job, struct cg_unit *patched)
{
    for (struct cg_function *function = patched->functions; function < patched->functions + patched->function_count;
         function++) {
        function->is_kernel &= !cg_map_get(&job->covered, cg_name_hash(function->name));
        CG_VECTOR_EACH (unit, &job->build->units) {
            for (size_t i = 0; function->is_kernel && i < unit->function_count; i++) {
                if (strcmp(unit->functions[i].name, function->name) != 0)
                    continue;
                *(function->excluded ? &function->is_kernel : &unit->functions[i].is_kernel) = false;
                unit->functions[i].unchecked_accesses *= function->excluded;
            }
        }
    }
}

static void *patch(void *argument)
{
    struct job *job = argument;
    struct cg_build *build = job->build;
    const struct cg_options *options = cg_modules_options;
    struct cg_sass_settings settings = {options->plain_checks,
                                        options->provenance,
                                        options->launch_bounds,
                                        job->first_unit + (unsigned)build->units.count,
                                        job,
                                        wants_function,
                                        options->init_check};
    struct cg_unit unit;
    unsigned stack_growth;
    job->reason = list_covered(job) && cg_vector_reserve(&build->units, 1)
                      ? cg_sass_patch(job->cubin, &settings, &unit, &stack_growth)
                      : CG_SKIP_NO_MEMORY;
    if (job->reason)
        return NULL;
    share_kernels(job, &unit);
    cg_text_free(&build->cubin);
    build->cubin = unit.text;
    unit.text = (struct cg_text){0};
    build->units.items[build->units.count++] = unit;
    build->stack_growth = (unsigned)cg_max(build->stack_growth, stack_growth);
    return NULL;
}

/* After a failure the build is as it was. */
static enum cg_skip_reason add_patched_unit(struct cg_build *build, struct cg_bytes cubin, unsigned first_unit)
{
    struct job job = {.cubin = cubin, .first_unit = first_unit, .build = build, .reason = CG_SKIP_NO_MEMORY};
    cg_call_on_own_thread(patch, &job);
    cg_map_free(&job.covered);
    return job.reason;
}

static bool has_gaps(const struct cg_build *build, const struct cg_recipe *recipe)
{
    bool has_gap = false;
    CG_VECTOR_EACH (input, &recipe->inputs)
        has_gap |= !input->is_ptx;
    CG_VECTOR_EACH (unit, &build->units)
        for (size_t i = 0; i < unit->function_count; i++)
            has_gap |= needs_patching(&unit->functions[i]);
    return has_gap;
}

static bool patch_in_place_of_ptx(struct cg_build *build, const struct cg_recipe *recipe, unsigned first_unit)
{
    struct cg_text assembled = {0}, report = {0};
    struct cg_bytes cubin = recipe->machine_code;
    if (!cubin.data && cg_modules_options->machine_code != CG_MACHINE_CODE_OFF &&
        !cg_assemble(recipe, &recipe->inputs, &assembled, &report, &(size_t){0}))
        cubin = cg_bytes_of_text(&assembled);
    bool is_patched = may_patch(cg_modules_options, cubin) && !add_patched_unit(build, cubin, first_unit);
    cg_text_free(&assembled);
    cg_text_free(&report);
    return is_patched;
}

enum cg_skip_reason cg_build_with_checks(struct cg_build *build, const struct cg_recipe *recipe, unsigned first_unit,
                                         struct cg_text *log)
{
    *build = (struct cg_build){0};
    if (!recipe->inputs.count)
        return add_patched_unit(build, recipe->machine_code, first_unit);
    if (cg_modules_options->machine_code == CG_MACHINE_CODE_FORCE && !recipe->machine_code.data &&
        cg_sass_knows(recipe->target.arch))
        return patch_in_place_of_ptx(build, recipe, first_unit) ? CG_SKIP_NONE : CG_SKIP_NOT_ASSEMBLED;
    enum cg_skip_reason reason = cg_build_make(build, recipe, first_unit, log);
    struct cg_bytes built = cg_bytes_of_text(&build->cubin);
    if (!reason && has_gaps(build, recipe) && may_patch(cg_modules_options, built))
        add_patched_unit(build, built, first_unit);
    /* The program's own PTX may be what ran into the limit, and assembling that again would double the wait. */
    bool is_worth_trying = recipe->machine_code.data || reason != CG_SKIP_ASSEMBLER_LIMIT;
    if (cg_skip_is_for_ptx(reason) && is_worth_trying && patch_in_place_of_ptx(build, recipe, first_unit))
        return CG_SKIP_NONE;
    return reason;
}
