#include "libguard/modules/rewriting.h"

#include "libguard/stack/stack.h"

#include <string.h>
#include <xxhash.h>

uint64_t cg_name_hash(const char *name)
{
    return XXH3_64bits(name, strlen(name)) | 1;
}

bool cg_kernel_is_wanted(const struct cg_options *options, const char *name)
{
    if (!options->kernel_name && !options->kernel_name_exclude)
        return true;
    char *demangled = cg_demangle(name);
    bool wanted = cg_options_want_kernel(options, name, demangled);
    free(demangled);
    return wanted;
}

static bool wants_kernel(void *user, const char *name)
{
    const struct cg_rewriting *rewriting = user;
    const struct cg_cubin_name *original = cg_cubin_find_name(&rewriting->original, name);
    bool over_limits = original && cg_map_get(&rewriting->over_limits, (uintptr_t)original);
    return !over_limits && cg_kernel_is_wanted(rewriting->options, name);
}

static unsigned original_registers(void *user, const char *name)
{
    const struct cg_cubin_name *original = cg_cubin_find_name(&((const struct cg_rewriting *)user)->original, name);
    return original ? original->registers : 0;
}

static bool rewrite_input(const struct cg_input *input, const struct cg_ptx_settings *settings, cg_units *units,
                          struct cg_text *log)
{
    struct cg_ptx_error error = {.message = "out of memory"};
    if (!cg_vector_reserve(units, 1) || !cg_ptx_rewrite((const char *)input->bytes.data, input->bytes.size, settings,
                                                        &units->items[units->count], &error)) {
        cg_text_printf(log, "PTX line %u, column %u: %s\n", error.line, error.column, error.message);
        return false;
    }
    units->count++;
    return true;
}

bool cg_rewrite_recipe(const struct cg_recipe *recipe, struct cg_rewriting *rewriting, cg_units *units,
                       struct cg_text *log)
{
    struct cg_ptx_settings settings = {
        .plain = rewriting->options->plain_checks,
        .provenance = rewriting->options->provenance,
        .relocatable = recipe->linked,
        .goes_to_linker = rewriting->goes_to_linker,
        .state_in_global_memory = rewriting->state_in_global_memory,
        .arch = recipe->target.arch,
        .newest_isa = rewriting->newest_isa,
        .user = rewriting,
        .wants_kernel = wants_kernel,
        .original_registers = original_registers,
    };
    for (size_t i = 0; i < recipe->inputs.count; i++) {
        const struct cg_input *input = &recipe->inputs.items[i];
        settings.unit = rewriting->first_unit + (unsigned)units->count;
        if (input->is_ptx && !rewrite_input(input, &settings, units, log)) {
            cg_units_free(units);
            return false;
        }
    }
    return true;
}

void cg_rewriting_free(struct cg_rewriting *rewriting)
{
    cg_vector_free(&rewriting->original);
    cg_map_free(&rewriting->over_limits);
}

size_t cg_units_site_count(const cg_units *units)
{
    size_t count = 0;
    for (size_t i = 0; i < units->count; i++)
        count += units->items[i].site_count;
    return count;
}

void cg_units_free(cg_units *units)
{
    CG_VECTOR_EACH (unit, units)
        cg_unit_free(unit);
    cg_vector_free(units);
}

enum cg_skip_reason cg_kernel_skip_reason(enum cg_skip_reason module, const struct cg_function *function, bool wanted)
{
    if (!wanted)
        return CG_SKIP_EXCLUDED;
    if (module)
        return module;
    if (!function)
        return CG_SKIP_NO_PTX; /* it is in a unit that was linked as machine code */
    return function->excluded ? CG_SKIP_LAUNCH_LIMITS : CG_SKIP_NONE;
}
