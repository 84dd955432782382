#include "libguard/modules/rewriting.h"

#include "libguard/modules/own_thread.h"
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

/* The map holds each reason in place of a pointer. A hash is odd and an address even, so the two never clash. */
bool cg_rewriting_leave_kernel(struct cg_rewriting *rewriting, const char *name, enum cg_skip_reason reason)
{
    return cg_map_put(&rewriting->left_out, cg_name_hash(name), (void *)(uintptr_t)reason);
}

bool cg_rewriting_leave_input(struct cg_rewriting *rewriting, const struct cg_input *input, enum cg_skip_reason reason)
{
    return cg_map_put(&rewriting->left_out, (uintptr_t)input, (void *)(uintptr_t)reason);
}

static enum cg_skip_reason why_left_out(const struct cg_rewriting *rewriting, uint64_t key)
{
    return (enum cg_skip_reason)(uintptr_t)cg_map_get(&rewriting->left_out, key);
}

bool cg_rewriting_has_left_kernel(const struct cg_rewriting *rewriting, const char *name)
{
    return why_left_out(rewriting, cg_name_hash(name)) != CG_SKIP_NONE;
}

static bool wants_kernel(void *user, const char *name)
{
    const struct cg_rewriting *rewriting = user;
    if (rewriting->only_kernels)
        return cg_map_get(rewriting->only_kernels, cg_name_hash(name));
    return !cg_rewriting_has_left_kernel(rewriting, name) && cg_kernel_is_wanted(rewriting->options, name);
}

static unsigned original_registers(void *user, const char *name)
{
    const struct cg_cubin_name *original = cg_cubin_find_name(&((const struct cg_rewriting *)user)->original, name);
    return original ? original->registers : 0;
}

/* Puts the original text back. The list of functions stays, so that their accesses are counted as unchecked. */
static void remove_checks(struct cg_unit *unit, struct cg_bytes original, enum cg_skip_reason reason)
{
    cg_text_free(&unit->text);
    cg_write_bytes(&unit->text, original);
    unit->site_count = 0;
    unit->state_name[0] = '\0';
    unit->wants_shared_functions = false;
    for (struct cg_function *function = unit->functions; function < unit->functions + unit->function_count;
         function++) {
        function->unchecked_accesses += function->checked_accesses;
        function->checked_accesses = 0;
        function->excluded = function->is_kernel;
        function->skip_reason = reason;
        function->has_twin = false;
        cg_function_drop_twin(function);
    }
}

struct job {
    const struct cg_recipe *recipe;
    struct cg_rewriting *rewriting;
    cg_units *units;
    struct cg_text *log;
    enum cg_skip_reason reason;
};

static enum cg_skip_reason rewrite_input(const struct job *job, const struct cg_input *input)
{
    struct cg_rewriting *rewriting = job->rewriting;
    struct cg_ptx_settings settings = {
        .plain = rewriting->options->plain_checks,
        .provenance = rewriting->options->provenance,
        .twins = rewriting->options->launch_bounds && !rewriting->avoids_twins,
        .init_check = rewriting->options->init_check,
        .relocatable = job->recipe->linked,
        .state_in_global_memory = rewriting->state_in_global_memory,
        .unit = rewriting->first_unit + (unsigned)job->units->count,
        .arch = job->recipe->target.arch,
        .newest_isa = rewriting->newest_isa,
        .user = rewriting,
        .wants_kernel = wants_kernel,
        .original_registers = original_registers,
    };
    if (!cg_vector_reserve(job->units, 1))
        return CG_SKIP_NO_MEMORY;
    struct cg_unit *unit = &job->units->items[job->units->count];
    struct cg_ptx_error error = {0};
    bool rewritten = cg_ptx_rewrite((const char *)input->bytes.data, input->bytes.size, &settings, unit, &error);
    if (error.message[0])
        cg_text_printf(job->log, "PTX line %u, column %u: %s\n", error.line, error.column, error.message);
    if (!rewritten)
        return CG_SKIP_NOT_UNDERSTOOD;
    job->units->count++;

    for (struct cg_function *function = unit->functions; function < unit->functions + unit->function_count; function++)
        if (function->excluded && !function->skip_reason)
            function->skip_reason = why_left_out(rewriting, cg_name_hash(function->name));
    if (why_left_out(rewriting, (uintptr_t)input))
        remove_checks(unit, input->bytes, why_left_out(rewriting, (uintptr_t)input));
    return unit->text.failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NONE;
}

static void *rewrite_inputs(void *argument)
{
    struct job *job = argument;
    for (size_t i = 0; i < job->recipe->inputs.count && !job->reason; i++)
        if (job->recipe->inputs.items[i].is_ptx)
            job->reason = rewrite_input(job, &job->recipe->inputs.items[i]);
    if (job->reason)
        cg_units_free(job->units);
    return NULL;
}

enum cg_skip_reason cg_rewrite_recipe(const struct cg_recipe *recipe, struct cg_rewriting *rewriting, cg_units *units,
                                      struct cg_text *log)
{
    /* The rewriter is recursive, so it needs more stack than the program's thread may have. */
    struct job job = {recipe, rewriting, units, log, CG_SKIP_NONE};
    if (cg_call_on_own_thread(rewrite_inputs, &job))
        return job.reason;
    cg_text_add(log, "no thread could be started\n");
    return CG_SKIP_NO_ASSEMBLER;
}

void cg_rewriting_free(struct cg_rewriting *rewriting)
{
    cg_vector_free(&rewriting->original);
    cg_map_free(&rewriting->left_out);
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
    if (!function->excluded)
        return CG_SKIP_NONE;
    return function->skip_reason ? function->skip_reason : CG_SKIP_EXCLUDED;
}
