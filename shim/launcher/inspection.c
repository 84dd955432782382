#include "shim/launcher/inspection.h"

#include "libguard/modules/machine_code.h"
#include "libguard/sass/patch.h"

#include <string.h>

/* This is a part of the names of the kernels that libcudadevrt brings for its own use. */
#define DEVICE_RUNTIME_MARK "_cuda_device_runtime_cu_"

unsigned cg_newest_arch(const struct cg_image *image)
{
    struct cg_cubin cubin;
    unsigned newest = cg_cubin_open(&cubin, image->code) ? cubin.arch : cg_ptx_target(image->code).arch;
    struct cg_reader entries = cg_fatbin_entries(cg_fatbin_at(image->code));
    for (struct cg_fatbin_entry entry; cg_fatbin_next(&entries, &entry);)
        newest = (unsigned)cg_max(newest, entry.target.arch);
    return newest;
}

static bool add_row(struct cg_inspection *inspection, const struct cg_options *options, const char *name,
                    const struct cg_function *function)
{
    struct cg_kernel_row row = {
        .mangled = strdup(name),
        .is_patched = inspection->is_patched,
        .skip_reason = cg_kernel_skip_reason(inspection->skip_reason, function, cg_kernel_is_wanted(options, name))};
    if (function && !row.skip_reason) {
        row.checked_accesses = function->checked_accesses;
        row.unchecked_accesses = function->unchecked_accesses;
    }
    if (row.mangled && cg_vector_push(&inspection->kernels, row))
        return true;
    free(row.mangled);
    return false;
}

/* Lists the kernels in the PTX, each once, and then those that are only in the machine code. */
static bool add_rows(struct cg_inspection *inspection, const struct cg_rewriting *rewriting)
{
    struct cg_map listed = {0};
    bool added = true;
    CG_VECTOR_EACH (unit, &inspection->units) {
        for (size_t i = 0; i < unit->function_count && added; i++) {
            struct cg_function *function = &unit->functions[i];
            if (!function->is_kernel) {
                inspection->device_functions.checked_accesses += function->checked_accesses;
                inspection->device_functions.unchecked_accesses += function->unchecked_accesses;
            } else if (!cg_map_get(&listed, cg_name_hash(function->name))) {
                added = cg_map_put(&listed, cg_name_hash(function->name), function) &&
                        add_row(inspection, rewriting->options, function->name, function);
            }
        }
    }
    for (size_t i = 0; i < rewriting->original.count && added; i++) {
        const struct cg_cubin_name *name = &rewriting->original.items[i];
        if (name->kind == CG_NAME_KERNEL && !strstr(name->name, DEVICE_RUNTIME_MARK) &&
            !cg_map_get(&listed, cg_name_hash(name->name)))
            added = add_row(inspection, rewriting->options, name->name, NULL);
    }
    cg_map_free(&listed);
    return added;
}

static bool wants_function(void *options, const char *name, bool is_kernel)
{
    return !is_kernel || cg_kernel_is_wanted(options, name);
}

/* Patches the machine code, if a run would. */
static void try_machine_code(struct cg_inspection *inspection, struct cg_recipe *recipe,
                             const struct cg_options *options)
{
    inspection->skip_reason = cg_recipe_choose_instrumenter(recipe, inspection->skip_reason, options);
    if (inspection->skip_reason || recipe->inputs.count)
        return;
    struct cg_sass_settings settings = {.user = (void *)options, .wants_function = wants_function};
    cg_units_free(&inspection->units);
    inspection->skip_reason =
        cg_vector_reserve(&inspection->units, 1)
            ? cg_sass_patch(recipe->machine_code, &settings, inspection->units.items, &(unsigned){0})
            : CG_SKIP_NO_MEMORY;
    inspection->units.count = inspection->is_patched = !inspection->skip_reason;
}

bool cg_inspect_image(struct cg_inspection *inspection, const struct cg_image *image, unsigned arch,
                      const struct cg_options *options)
{
    if (image->is_vendor) {
        *inspection = (struct cg_inspection){.skip_reason = CG_SKIP_VENDOR_LIBRARY};
        return true;
    }
    struct cg_recipe recipe;
    *inspection = (struct cg_inspection){.skip_reason = cg_recipe_make(&recipe, image, &(struct cg_gpu){.arch = arch})};
    if (inspection->skip_reason == CG_SKIP_NO_CODE) {
        /* Code for another GPU still has the kernels' names. */
        cg_recipe_free(&recipe);
        cg_recipe_make(&recipe, image, &(struct cg_gpu){.arch = cg_newest_arch(image)});
    }
    if (!options->access_checks)
        inspection->skip_reason = CG_SKIP_TURNED_OFF;

    struct cg_rewriting rewriting = {.options = options};
    bool done = cg_cubin_read_names(recipe.machine_code, &rewriting.original);
    bool needs_ptx = !inspection->skip_reason || !recipe.machine_code.data;
    if (done && needs_ptx) {
        enum cg_skip_reason reason = cg_rewrite_recipe(&recipe, &rewriting, &inspection->units, &inspection->log);
        inspection->skip_reason = inspection->skip_reason ? inspection->skip_reason : reason;
    }
    if (done)
        try_machine_code(inspection, &recipe, options);
    done = done && add_rows(inspection, &rewriting);
    if (inspection->skip_reason) {
        cg_units_free(&inspection->units);
        inspection->device_functions = (struct cg_kernel_row){0};
    }
    cg_rewriting_free(&rewriting);
    cg_recipe_free(&recipe);
    return done && inspection->skip_reason != CG_SKIP_NO_MEMORY;
}

void cg_inspection_free(struct cg_inspection *inspection)
{
    CG_VECTOR_EACH (row, &inspection->kernels)
        free(row->mangled);
    cg_vector_free(&inspection->kernels);
    cg_units_free(&inspection->units);
    cg_text_free(&inspection->log);
}
